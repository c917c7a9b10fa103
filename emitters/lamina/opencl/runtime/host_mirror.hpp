#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <lamina/opencl/runtime/launcher.hpp>

namespace lamina::opencl::detail {

// Device copies of the host memory of a call that `bind` accepts.
// Views that overlap share a buffer, and each keeps its alignment.
class host_mirror {
 public:
  LAMINA_COLD host_mirror(const launcher& owner, const arguments& on_host)
      : owner_(owner), on_device_(on_host) {
    const program& code = owner.code();

    for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
      const tensor_argument& view = on_host.tensors[tensor];
      if (is_empty(view, code.tensors[tensor].rank)) continue;
      const range reach = span_of(view, code.tensors[tensor].rank);
      const int bytes = size_of(code.tensors[tensor].element);
      char* const origin = static_cast<char*>(view.data);
      const span added{tensor, view.address + reach.low * bytes, view.address + (reach.high + 1) * bytes,
                       origin + reach.low * bytes};
      spans_.insert(std::ranges::upper_bound(spans_, added.begin, {}, &span::begin), added);
    }
  }

  // Comes first, and once.
  LAMINA_COLD status upload() {
    for (std::size_t first = 0; first < spans_.size();) LAMINA_TRY(upload_overlapping(first));
    return {};
  }

  arguments& on_device() { return on_device_; }

  LAMINA_COLD status download(cl_event done) const {
    for (const span& each : spans_) {
      if (owner_.code().tensors[each.tensor].use != role::output) continue;
      LAMINA_TRY(check_status(
          owner_.code().name, "clEnqueueReadBuffer",
          clEnqueueReadBuffer(owner_.queue(), static_cast<cl_mem>(on_device_.tensors[each.tensor].data),
                              CL_TRUE, each.buffer_offset, each.size(), each.memory, 1, &done, nullptr)));
    }
    return check_status(owner_.code().name, "clWaitForEvents", clWaitForEvents(1, &done));
  }

 private:
  struct span {
    int tensor;
    std::int64_t begin;
    std::int64_t end;
    char* memory;
    std::size_t buffer_offset = 0;

    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end - begin); }
  };

  // Moves `first` on to the first span that is left.
  status upload_overlapping(std::size_t& first) {
    const std::int64_t begin = spans_[first].begin;
    const std::int64_t base = begin - begin % vector_bytes;
    std::int64_t end = spans_[first].end;
    std::size_t next = first + 1;
    for (; next < spans_.size() && spans_[next].begin < end; ++next) end = std::max(end, spans_[next].end);
    status_or<owned_buffer> allocated = owner_.allocate(end - base, "arguments");
    LAMINA_TRY(allocated);
    cl_mem buffer = buffers_.emplace_back(*std::move(allocated)).get();
    LAMINA_TRY(check_status(
        owner_.code().name, "clEnqueueWriteBuffer",
        clEnqueueWriteBuffer(owner_.queue(), buffer, CL_TRUE, static_cast<std::size_t>(begin - base),
                             static_cast<std::size_t>(end - begin), spans_[first].memory, 0, nullptr,
                             nullptr)));
    for (std::size_t each = first; each < next; ++each) {
      tensor_argument& view = on_device_.tensors[spans_[each].tensor];
      spans_[each].buffer_offset = static_cast<std::size_t>(spans_[each].begin - base);
      view.data = buffer;
      view.offset = (view.address - base) / size_of(owner_.code().tensors[spans_[each].tensor].element);
    }
    first = next;
    return {};
  }

  const launcher& owner_;
  arguments on_device_;
  std::vector<span> spans_;
  std::vector<owned_buffer> buffers_;
};

LAMINA_COLD inline status run_on_host_memory(launcher& layer, const arguments& on_host) {
  const float_mode_scope mode;
  // A call that is wrong must fail before its views are read.
  LAMINA_TRY(lamina::detail::bind(layer.code(), on_host));
  host_mirror mirror(layer, on_host);
  LAMINA_TRY(mirror.upload());
  const status_or<owned_event> done = layer.run(mirror.on_device());
  LAMINA_TRY(done);
  return mirror.download(done->get());
}

}  // namespace lamina::opencl::detail
