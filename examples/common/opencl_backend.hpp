#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/opencl.hpp>

#include "common/backend.hpp"

namespace examples {

// Owns a context, an in-order queue, and a kernel object for each layer that has been used.
class opencl_backend final : public backend {
 public:
  template <class T>
  class buffer {
   public:
    buffer(opencl_backend& owner, std::size_t size)
        : owner_(&owner), memory_(owner.allocate(size * sizeof(T))) {}
    // Uploads `values`.
    buffer(opencl_backend& owner, std::span<T> values) : buffer(owner, values.size()) { write(values); }

    template <std::size_t Rank>
    auto view(const std::size_t (&extents)[Rank], std::size_t offset = 0) const {
      std::array<std::size_t, Rank> strides{};
      std::size_t stride = 1;
      for (std::size_t axis = Rank; axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
      return lamina::opencl::view<T>(memory_, std::to_array(extents), strides, offset);
    }
    template <std::size_t Rank>
    auto view(const std::size_t (&extents)[Rank], const std::size_t (&strides)[Rank],
              std::size_t offset) const {
      return lamina::opencl::view<T>(memory_, std::to_array(extents), std::to_array(strides), offset);
    }
    void write(std::span<const T> values) { owner_->upload(memory_, std::as_bytes(values)); }
    void read(std::span<T> values) const { owner_->download(memory_, std::as_writable_bytes(values)); }

   private:
    opencl_backend* owner_;
    cl::Buffer memory_;
  };

  opencl_backend(const cl::Device& device, const std::filesystem::path& cache);

  std::string device() const override;
  void wait() override;
  std::map<std::string, std::string> sources() const override;
  std::int64_t programs_compiled() const override;

  template <const auto& Layer, class... Arguments>
  friend void launch(opencl_backend& self, const char* step, const Arguments&... arguments) {
    self.record(step, [&] { self.kernel_of<Layer>().enqueue(arguments...); });
  }

  template <const auto& Layer, class Argument>
  friend auto pack(opencl_backend& self, const Argument& argument) {
    return self.kernel_of<Layer>().pack(argument);
  }

 private:
  struct any_kernel {
    virtual ~any_kernel() = default;
    virtual std::vector<std::string> sources() const = 0;
    virtual std::int64_t builds() const = 0;
    virtual std::string_view name() const = 0;
  };

  template <const auto& Layer>
  struct stored_kernel final : any_kernel {
    explicit stored_kernel(const opencl_backend& owner) : kernel(owner.queue_, owner.options_) {}
    std::vector<std::string> sources() const override { return kernel.sources(); }
    std::int64_t builds() const override { return kernel.counts().builds; }
    std::string_view name() const override { return Layer.name(); }

    lamina::opencl::kernel<Layer> kernel;
  };

  template <const auto& Layer>
  lamina::opencl::kernel<Layer>& kernel_of() {
    std::unique_ptr<any_kernel>& stored = kernels_[&Layer];
    if (!stored) stored = std::make_unique<stored_kernel<Layer>>(*this);
    return static_cast<stored_kernel<Layer>&>(*stored).kernel;
  }

  cl::Buffer allocate(std::size_t bytes) const;
  void upload(const cl::Buffer& memory, std::span<const std::byte> bytes);
  void download(const cl::Buffer& memory, std::span<std::byte> bytes);

  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  lamina::opencl::options options_;
  std::map<const void*, std::unique_ptr<any_kernel>> kernels_;
};

}  // namespace examples
