#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string>

#include <lamina/kokkos.hpp>
#include <lamina/lamina.hpp>

#include "common/backend.hpp"

namespace examples {

// Owns the Kokkos runtime.
class kokkos_backend final : public backend {
 public:
  template <class T>
  class buffer {
   public:
    buffer(kokkos_backend& /*owner*/, std::size_t size)
        : storage_(::operator new(size * sizeof(T), cache_line)), data_(static_cast<T*>(storage_.get())) {}
    // Borrows `values`, which must outlive the buffer.
    buffer(kokkos_backend& /*owner*/, std::span<T> values) : data_(values.data()) {}

    template <std::size_t Rank>
    auto view(const std::size_t (&extents)[Rank], std::size_t offset = 0) const {
      return lamina::view(data_ + offset, std::to_array(extents));
    }
    template <std::size_t Rank>
    auto view(const std::size_t (&extents)[Rank], const std::size_t (&strides)[Rank],
              std::size_t offset) const {
      return lamina::view(data_ + offset, std::to_array(extents), std::to_array(strides));
    }
    void write(std::span<const T> values) { std::ranges::copy(values, data_); }
    void read(std::span<T> values) const { std::copy_n(data_, values.size(), values.begin()); }

   private:
    static constexpr std::align_val_t cache_line{64};
    struct release {
      void operator()(void* storage) const { ::operator delete(storage, cache_line); }
    };

    std::unique_ptr<void, release> storage_;
    T* data_;
  };

  kokkos_backend();
  ~kokkos_backend() override;

  std::string device() const override;
  void wait() override { Kokkos::fence(); }

  template <const auto& Layer, class... Arguments>
  friend void launch(kokkos_backend& self, const char* step, const Arguments&... arguments) {
    self.record(step, [&] { lamina::kokkos::run<Layer>(arguments...); });
  }

  template <const auto& Layer, class Argument>
  friend auto pack(kokkos_backend& /*self*/, const Argument& argument) {
    return lamina::kokkos::pack<Layer>(argument);
  }
};

}  // namespace examples
