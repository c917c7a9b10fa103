// Runs a schedule. Each step is an instantiation, and the compiler sees plain loops over local variables.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include <lamina/device/schedule.hpp>
#include <lamina/device/tensors.hpp>

namespace lamina::detail::item {

// The argument for a tensor, or with the complement of a scalar's position as its key.
template <int Key, class Value>
struct passed {
  Value& value;
};

template <int Key, class Value>
LAMINA_ITEM_INLINE Value& argument(const passed<Key, Value>& given) {
  return given.value;
}

template <class... Passed>
struct call_arguments : Passed... {};

template <int Count, class T>
constexpr fixed_vector<T, Count + 1> first_of(const T* items) {
  fixed_vector<T, Count + 1> kept{};
  for (int place = 0; place < Count; ++place) kept.push_back(items[place]);
  return kept;
}

// A schedule without its spare room. Each time nvcc's device pass reads a part of a constant, it keeps a copy
// of all of it.
template <const schedule& Made>
struct listing {
  static constexpr auto steps = first_of<Made.steps.count>(Made.steps.items);
  static constexpr auto scopes = first_of<Made.scopes.count>(Made.scopes.items);
  static constexpr auto tables = first_of<Made.tables.count>(Made.tables.items);
  static constexpr auto order = first_of<Made.steps.count>(Made.order);
  static constexpr auto slot_counts = first_of<static_cast<int>(type::count)>(Made.slot_counts);
};

// Device code may name these, but may not call the functions behind them.
template <class Made, int Id>
inline constexpr step step_at = Made::steps[Id];
template <class Made, int Id>
inline constexpr scope scope_at = Made::scopes[Id];
template <class Made, int Id>
inline constexpr table table_at = Made::tables[Id];
template <class Made, int Place>
inline constexpr int step_in_order = Made::order[Place];
template <class Made>
inline constexpr int table_count = Made::tables.size();
template <class Made, type Type>
inline constexpr int slot_count = Made::slot_counts[static_cast<int>(Type)] + 1;

template <class T, int Count>
struct slots {
  T values[Count];
};

template <class T, int Count>
LAMINA_ITEM_INLINE T* slots_of(slots<T, Count>& held) {
  return held.values;
}

// Only constants subscript these. Tables lie elsewhere, since one that has to be in memory would take the
// whole frame there.
template <class Made, type... Types>
struct frame_of : slots<cpp_type<Types>, slot_count<Made, Types>>... {
  void* tables[table_count<Made> + 1];
};

// `Made` is a listing.
template <class Made, class Arguments>
struct machine {
  using frame = frame_of<Made, type::boolean, type::i32, type::u32, type::i64, type::f32, type::f64>;

  // Declares the tables from `Table` on, and runs the root.
  template <int Table = 0>
  LAMINA_ITEM_INLINE static void run(frame& state, const Arguments& given) {
    if constexpr (Table < table_count<Made>) {
      cpp_type<table_at<Made, Table>.element> elements[table_at<Made, Table>.size];
      state.tables[Table] = elements;
      run<Table + 1>(state, given);
    } else {
      run_scope<0>(state, given);
    }
  }

 private:
  template <int Id>
  using type_at = cpp_type<step_at<Made, Id>.result>;

  template <int Id>
  LAMINA_ITEM_INLINE static type_at<Id>& slot(frame& state) {
    constexpr int place = step_at<Made, Id>.slot;
    return slots_of<type_at<Id>>(state)[place];
  }

  template <int Id, int Position>
  LAMINA_ITEM_INLINE static auto& operand(frame& state) {
    return slot<step_at<Made, Id>.operands[Position]>(state);
  }

  template <int Scope>
  LAMINA_ITEM_INLINE static void run_scope(frame& state, const Arguments& given) {
    run_steps<scope_at<Made, Scope>.first>(state, given,
                                           std::make_integer_sequence<int, scope_at<Made, Scope>.count>{});
  }

  // Not a fold, of which clang takes only 256 operands.
  template <int First, int... Offsets>
  LAMINA_ITEM_INLINE static void run_steps([[maybe_unused]] frame& state,
                                           [[maybe_unused]] const Arguments& given,
                                           std::integer_sequence<int, Offsets...> /*offsets*/) {
    [[maybe_unused]] const bool done[] = {
        true, (run_step<step_in_order<Made, First + Offsets>>(state, given), true)...};
  }

  template <int Id>
  LAMINA_ITEM_INLINE static void run_step([[maybe_unused]] frame& state,
                                          [[maybe_unused]] const Arguments& given) {
    constexpr step_kind kind = step_at<Made, Id>.kind;
    if constexpr (kind == step_kind::loop) {
      run_loop<Id>(state, given);
    } else if constexpr (kind == step_kind::branch) {
      if (operand<Id, 0>(state)) run_scope<step_at<Made, Id>.symbol>(state, given);
    } else if constexpr (kind == step_kind::assign) {
      operand<Id, 0>(state) = operand<Id, 1>(state);
    } else if constexpr (kind == step_kind::table_write) {
      table_element<Id>(state) = operand<Id, 1>(state);
    } else if constexpr (kind == step_kind::store) {
      auto& target = element<Id>(state, given, axes_of<Id>{});
      target = as<std::remove_reference_t<decltype(target)>>(operand<Id, 0>(state));
    } else if constexpr (kind != step_kind::position) {
      slot<Id>(state) = value<Id>(state, given);
    }
  }

  template <int Id>
  LAMINA_ITEM_INLINE static void run_loop(frame& state, const Arguments& given) {
    constexpr int body = step_at<Made, Id>.symbol;
    const int begin = operand<Id, 1>(state), end = operand<Id, 2>(state);
#if defined(__CUDA_ARCH__)
    constexpr int unrolling = scope_at<Made, body>.unrolling;
    if constexpr (unrolling != 0) {
#pragma unroll unrolling
      for (int position = begin; position < end; ++position) {
        operand<Id, 0>(state) = position;
        run_scope<body>(state, given);
      }
    } else
#endif
      for (int position = begin; position < end; ++position) {
        operand<Id, 0>(state) = position;
        run_scope<body>(state, given);
      }
  }

  template <int Id>
  LAMINA_ITEM_INLINE static type_at<Id> value([[maybe_unused]] frame& state,
                                              [[maybe_unused]] const Arguments& given) {
    constexpr step_kind kind = step_at<Made, Id>.kind;
    constexpr int symbol = step_at<Made, Id>.symbol;
    if constexpr (kind == step_kind::operation) {
      return operation<Id>(state, std::make_integer_sequence<int, operand_count<step_at<Made, Id>.code>>{});
    } else if constexpr (kind == step_kind::multiply_add) {
      return multiply_add(operand<Id, 0>(state), operand<Id, 1>(state), operand<Id, 2>(state));
    } else if constexpr (kind == step_kind::variable) {
      return operand<Id, 0>(state);
    } else if constexpr (kind == step_kind::table_read) {
      return table_element<Id>(state);
    } else if constexpr (kind == step_kind::load) {
      if constexpr (step_at<Made, Id>.operands[0] != none) {
        if (!operand<Id, 0>(state)) return operand<Id, 1>(state);
      }
      return as<type_at<Id>>(element<Id>(state, given, axes_of<Id>{}));
    } else if constexpr (kind == step_kind::axis_extent) {
      return traits_of<symbol>::template extent<step_at<Made, Id>.constant.integer>(argument<symbol>(given));
    } else if constexpr (kind == step_kind::scalar && is_given<~symbol>) {
      return as<type_at<Id>>(argument<~symbol>(given));
    } else if constexpr (std::is_floating_point_v<type_at<Id>>) {
      constexpr double real = step_at<Made, Id>.constant.real;
      return static_cast<type_at<Id>>(real);
    } else {
      constexpr std::int64_t integer = step_at<Made, Id>.constant.integer;
      return static_cast<type_at<Id>>(integer);
    }
  }

  template <int Id, int... Positions>
  LAMINA_ITEM_INLINE static type_at<Id> operation(frame& state,
                                                  std::integer_sequence<int, Positions...> /*positions*/) {
    return operate<step_at<Made, Id>.code, type_at<Id>, step_at<Made, Id>.storage>(
        operand<Id, Positions>(state)...);
  }

  template <int Id>
  LAMINA_ITEM_INLINE static auto& table_element(frame& state) {
    constexpr int symbol = step_at<Made, Id>.symbol;
    return static_cast<cpp_type<table_at<Made, symbol>.element>*>(
        state.tables[symbol])[operand<Id, 0>(state)];
  }

  template <int Id>
  using axes_of = std::make_integer_sequence<int, step_at<Made, Id>.rank>;

  template <int Tensor>
  using traits_of =
      tensor_traits<std::remove_reference_t<decltype(argument<Tensor>(std::declval<const Arguments&>()))>>;

  template <int Key>
  static constexpr bool is_given = requires(const Arguments& given) { argument<Key>(given); };

  template <int Id, int... Axes>
  LAMINA_ITEM_INLINE static decltype(auto) element([[maybe_unused]] frame& state, const Arguments& given,
                                                   std::integer_sequence<int, Axes...> /*axes*/) {
    constexpr int tensor = step_at<Made, Id>.symbol;
    return traits_of<tensor>::at(argument<tensor>(given),
                                 static_cast<int>(slot<step_at<Made, Id>.subscripts[Axes]>(state))...);
  }
};

}  // namespace lamina::detail::item
