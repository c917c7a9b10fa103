// What lamina::kokkos::prepare returns.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <lamina/kokkos/runtime/memory.hpp>
#include <lamina/kokkos/runtime/prepared_call.hpp>
#include <lamina/kokkos/runtime/space.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {
struct preparation;
}  // namespace lamina::detail::inline LAMINA_ISA::cpu

namespace lamina::kokkos {
inline namespace LAMINA_ISA {

// A call whose checks and choices are already made. It owns its scratch memory, so only one thread may run it
// at a time. It refers to the memory of its arguments, packed ones included, and does not keep them alive.
template <const auto& Layer, detail::cpu::execution_space Space = Kokkos::DefaultHostExecutionSpace>
class prepared {
 public:
  // Holds nothing, and running it is an error; so is running one that was moved from.
  prepared() = default;

  // Runs the layer on the arguments that it was prepared with.
  status try_run() { return run(nullptr, {}); }

  // Runs it with some of them replaced, for this run alone. A tensor needs the same shape and strides.
  template <class... Named>
  [[gnu::noinline]] status try_run(const Named&... named) {
    static_assert((detail::named<Named> && ...), "arguments are passed by name, like \"x\"_a = view");
    if constexpr ((detail::named<Named> && ...)) {
      constexpr detail::cpu::argument_set which =
          detail::cpu::named_by<Layer>(static_cast<detail::flattened<Named...>*>(nullptr));
      detail::arguments given;
      status outcome;
      if constexpr (!which.empty())
        (detail::gather_one<Layer, detail::cpu::kokkos_memory>(named, given, outcome), ...);
      if (!outcome.ok()) return outcome;
      return run(&given, which);
    } else {
      return {};
    }
  }

  template <class... Named>
  LAMINA_RAISES void operator()(const Named&... named) {
    try_run(named...).raise_if_failed();
  }

 private:
  friend detail::cpu::preparation;

  detail::cpu::launcher threads() const {
    return detail::cpu::launcher_on(space_.has_value() ? &*space_ : nullptr);
  }

  status run(detail::arguments* given, detail::cpu::argument_set which) {
    if (call_ == nullptr)
      return detail::failure(Layer.code.name, {"this prepared call is empty, or was moved from"});
    LAMINA_TRY(detail::cpu::check_kokkos(Layer.code.name));
    return call_->run(given, which, threads());
  }

  std::unique_ptr<detail::cpu::prepared_call> call_;
  std::optional<Space> space_;  // empty for the default instance
};

}  // namespace LAMINA_ISA
}  // namespace lamina::kokkos

namespace lamina::detail::inline LAMINA_ISA::cpu {

struct preparation {
  // `space` is null for the default instance.
  template <const auto& Layer, class Space, class... Named>
  [[gnu::noinline]] static status_or<kokkos::prepared<Layer, Space>> make(const Space* space,
                                                                          Named&&... given) {
    arguments values;
    LAMINA_TRY(gather_arguments<Layer>(values, given...));
    kokkos::prepared<Layer, Space> made;
    if constexpr (names_are_right<Layer, std::remove_cvref_t<Named>...>()) {
      static_assert(
          !ends_with_the_call<decltype(detail::flatten(std::forward<Named>(given)...))>,
          "a prepared call refers to its arguments: keep a container or packed tensor in a variable");
      LAMINA_TRY(check_kokkos(Layer.code.name));
      if (space != nullptr) made.space_ = *space;
      const float_mode_scope mode;
      const launcher threads = made.threads();
      made.call_ = std::make_unique<prepared_call>(compiled_of<plan_of<Layer>>, threads.workers);
      LAMINA_TRY(made.call_->prepare(values, threads));
    }
    return made;
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
