#pragma once

#include <type_traits>

#include <lamina/expr/expr.hpp>
#include <lamina/expr/mistakes.hpp>
#include <lamina/ir/lower.hpp>

namespace lamina {
namespace detail {
namespace language {

struct written_requirement {
  expr condition;
  const char* message;
};

// A call for which `condition` is false throws lamina::error with `message`, which must be a literal.
constexpr written_requirement require(const expr& condition, const char* message) {
  return {condition, message};
}

constexpr void add_statement(written_layer& layer, const assignment& statement) {
  const int value = layer.table.merge(table_of(statement.value));
  layer.assignments.push_back({layer.table.merge(table_of(statement.target)), value, statement.mode});
}

constexpr void add_statement(written_layer& layer, const written_requirement& statement) {
  layer.requirements.push_back({layer.table.merge(table_of(statement.condition)), statement.message});
}

}  // namespace language

struct layer_definition {
  program code;

  constexpr const char* name() const { return code.name; }
};

// False, with a compile error that says why, unless the layer is valid.
template <const auto& Layer>
inline constexpr bool is_valid = [] {
  static_assert(std::is_same_v<decltype(Layer), const layer_definition&>,
                "this is not the result of lamina::layer");
  constexpr mistake first = Layer.code.first_mistake;
  if constexpr (first.kind != mistake_kind::no_mistake) {
    mistakes::report_in_definition<first.kind, name_from<length_of(first.culprit)>(first.culprit)>();
  }
  return first.kind == mistake_kind::no_mistake;
}();

}  // namespace detail

using detail::language::require;

// Makes a layer of assignments and requirements. Keep it in a constexpr variable at namespace scope, or a
// static one: emitters take it as a template argument, and report any mistake in it then.
template <class... Statements>
constexpr detail::layer_definition layer(const char* name, const Statements&... statements) {
  constexpr int assignments = (0 + ... + std::is_same_v<Statements, detail::language::assignment>);
  constexpr int requirements = (0 + ... + std::is_same_v<Statements, detail::language::written_requirement>);
  static_assert(assignments + requirements == sizeof...(Statements),
                "a layer is made of assignments, like y(i) = x(i), and of lamina::require");
  constexpr bool fits = assignments <= detail::max_outputs && requirements <= detail::max_requirements;
  static_assert(fits, "a layer has at most 8 outputs and 16 requirements");
  detail::written_layer written{};
  written.name = name;
  if constexpr (fits && assignments + requirements == sizeof...(Statements))
    (add_statement(written, statements), ...);
  return {detail::lower(written)};
}

}  // namespace lamina
