#pragma once

#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/call/gather.hpp>
#include <lamina/opencl/runtime/launcher.hpp>
#include <lamina/opencl/runtime/pack.hpp>
#include <lamina/opencl/runtime/tune.hpp>
#include <lamina/opencl/runtime/view.hpp>
#include <lamina/opencl/source.hpp>

namespace lamina::opencl {
namespace detail {

inline cl_event handle_of(cl_event event) { return event; }
inline cl_event handle_of(const cl::Event& event) { return event(); }

// Events to wait for: one, several in braces, or a container, as `cl::Event`s or `cl_event`s.
class wait_list {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for any of these in a parameter list.
  wait_list(cl_event event) { add(event); }
  wait_list(const cl::Event& event) { add(event()); }
  wait_list(std::initializer_list<wait_list> lists) {
    for (const wait_list& each : lists)
      events_.insert(events_.end(), each.events_.begin(), each.events_.end());
  }
  template <class Events>
    requires requires(const Events& events) { handle_of(*std::begin(events)); }
  wait_list(const Events& events) {
    for (const auto& each : events) add(handle_of(each));
  }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] std::span<const cl_event> get() const { return events_; }

 private:
  // An empty event stands for work that was never queued.
  void add(cl_event event) {
    if (event != nullptr) events_.push_back(event);
  }

  std::vector<cl_event> events_;
};

}  // namespace detail

// A layer on one OpenCL device. Each variant is built when a call first needs it. Threads may share a
// kernel, and copies share its programs and scratch memory.
template <const auto& Layer>
class kernel {
 public:
  // `queue` is a `cl::CommandQueue` or a `cl_command_queue`, of which the kernel keeps a reference.
  static status_or<kernel> try_make(detail::queue_handle queue, const options& chosen = {}) {
    status_or<std::unique_ptr<detail::launcher>> launcher =
        detail::make_launcher(detail::programs_of<Layer>(), queue, chosen);
    LAMINA_TRY(launcher);
    kernel made;
    made.launcher_ = *std::move(launcher);
    return made;
  }

  // Queues the layer and returns at once. The event completes when all outputs are written.
  template <lamina::detail::named... Named>
  status_or<cl::Event> try_run(const Named&... given) const {
    return submit(detail::submission{}, given...);
  }

  template <lamina::detail::named... Named>
  status_or<cl::Event> try_run(const detail::wait_list& after, const Named&... given) const {
    return submit(detail::submission{nullptr, after.get()}, given...);
  }

  // On another queue of the same context and device.
  template <lamina::detail::named... Named>
  status_or<cl::Event> try_run(detail::queue_handle queue, const Named&... given) const {
    return submit(detail::submission{queue.get(), {}}, given...);
  }

  template <lamina::detail::named... Named>
  status_or<cl::Event> try_run(detail::queue_handle queue, const detail::wait_list& after,
                               const Named&... given) const {
    return submit(detail::submission{queue.get(), after.get()}, given...);
  }

  // The same, but it gives no event, which a driver can take as long to make as to queue a kernel.
  template <lamina::detail::named... Named>
  status try_enqueue(const Named&... given) const {
    return submit(detail::submission{nullptr, {}, false}, given...);
  }

  // Builds and allocates what a call with these arguments needs, and queues nothing.
  template <class... Named>
  status try_prepare(const Named&... given) const {
    lamina::detail::arguments call;
    LAMINA_TRY(gather(call, given...));
    return launcher_->prepare(call);
  }

  // What a call with these arguments would run, and why any of it is slow. It builds and queues nothing.
  template <class... Named>
  status_or<call_explanation> try_explain(const Named&... given) const {
    lamina::detail::arguments call;
    LAMINA_TRY(gather(call, given...));
    LAMINA_TRY(launcher_->locate_buffers(call));
    return detail::explain_call(detail::programs_of<Layer>(), target(), call, launcher_->tuned());
  }

  // Queues a copy of one operand of a contraction, in the layout that is read fastest. The result, a
  // `packed`, can be passed in that operand's place.
  template <lamina::detail::named Named>
  auto try_pack(const Named& operand) const {
    static_assert(lamina::detail::is_named_argument<Named>, "pack takes one named argument, not a bundle");
    if constexpr (lamina::detail::is_named_argument<Named>) {
      return detail::pack_argument<Layer>(*launcher_, operand);
    } else {
      return status_or<int>(0);
    }
  }

  // Times a few kernels for each contraction in this call, and waits for them. The outputs are not written.
  // The winners take effect through `options::tuned`.
  template <class... Named>
  status_or<tuning> try_tune(const Named&... given) const {
    lamina::detail::arguments call;
    LAMINA_TRY(gather(call, given...));
    return detail::tune_layer(*launcher_, detail::programs_of<Layer>(), call);
  }

  LAMINA_RAISES explicit kernel(detail::queue_handle queue, const options& chosen = {})
      : kernel(try_make(queue, chosen).value()) {}

  template <lamina::detail::named... Named>
  LAMINA_RAISES cl::Event operator()(const Named&... given) const {
    return try_run(given...).value();
  }

  template <lamina::detail::named... Named>
  LAMINA_RAISES cl::Event operator()(const detail::wait_list& after, const Named&... given) const {
    return try_run(after, given...).value();
  }

  template <lamina::detail::named... Named>
  LAMINA_RAISES cl::Event operator()(detail::queue_handle queue, const Named&... given) const {
    return try_run(queue, given...).value();
  }

  template <lamina::detail::named... Named>
  LAMINA_RAISES cl::Event operator()(detail::queue_handle queue, const detail::wait_list& after,
                                     const Named&... given) const {
    return try_run(queue, after, given...).value();
  }

  template <lamina::detail::named... Named>
  LAMINA_RAISES void enqueue(const Named&... given) const {
    try_enqueue(given...).raise_if_failed();
  }

  template <class... Named>
  LAMINA_RAISES void prepare(const Named&... given) const {
    try_prepare(given...).raise_if_failed();
  }

  template <class... Named>
  LAMINA_RAISES [[nodiscard]] call_explanation explain(const Named&... given) const {
    return try_explain(given...).value();
  }

  template <lamina::detail::named Named>
  LAMINA_RAISES [[nodiscard]] auto pack(const Named& operand) const {
    return try_pack(operand).value();
  }

  template <class... Named>
  LAMINA_RAISES [[nodiscard]] tuning tune(const Named&... given) const {
    return try_tune(given...).value();
  }

  [[nodiscard]] statistics counts() const { return launcher_->counts(); }

  // The source of each variant that calls have needed so far.
  [[nodiscard]] std::vector<std::string> sources() const { return launcher_->sources(); }

  // The description in use, which is lowered whenever the driver turns down a part of it.
  [[nodiscard]] device target() const { return launcher_->target(); }

 private:
  friend status_or<kernel>;

  kernel() = default;

  template <class... Named>
  static status gather(lamina::detail::arguments& call, const Named&... given) {
    return lamina::detail::gather_into<Layer, detail::device_memory>(call, given...);
  }

  template <class... Named>
  status_or<cl::Event> submit(detail::submission where, const Named&... given) const {
    lamina::detail::arguments call;
    LAMINA_TRY(gather(call, given...));
    status_or<detail::owned_event> queued = launcher_->run(call, where);
    LAMINA_TRY(queued);
    return cl::Event(queued->release());
  }

  std::shared_ptr<detail::launcher> launcher_;
};

}  // namespace lamina::opencl
