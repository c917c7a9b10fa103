#include "fuzz/recipe.hpp"

#include <cmath>
#include <deque>
#include <set>

#include <lamina/reference/elements.hpp>

namespace lamina::fuzz {
namespace {

namespace language = detail::language;

const char* interned(const std::string& name) {
  static std::set<std::string> names;
  return names.insert(name).first->c_str();
}

std::set<int> live_terms(const recipe& layer) {
  std::set<int> live;
  for (const output_recipe& output : layer.outputs) live.insert({output.target, output.value});
  for (int id = static_cast<int>(layer.terms.size()) - 1; id >= 0; --id) {
    if (live.contains(id)) live.insert(layer.terms[id].operands.begin(), layer.terms[id].operands.end());
  }
  return live;
}

expr quantized(const term& each, const std::vector<const expr*>& operands) {
  const ties rule = each.value == 1 ? ties_away : ties_to_even;
  return reference::detail::with_cpp_type(each.element, [&]<class T>(T) -> expr {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 4)
      return quantize<T>(*operands[0], *operands[1], *operands[2], rule);
    throw std::logic_error("quantize takes no such type");
  });
}

expr build_term(const recipe& layer, const term& each, const std::vector<const expr*>& operands) {
  const int count = static_cast<int>(operands.size());
  switch (each.shape) {
    case form::literal: return each.is_float ? expr(each.value) : expr(static_cast<int>(each.value));
    case form::index:
      if (layer.given_extents[each.symbol] >= 0)
        return language::index_with_extent(index_name(each.symbol), layer.given_extents[each.symbol]);
      return expr(language::named_node(op::index, index_name(each.symbol)));
    case form::scalar:
      return expr(
          language::named_node(op::scalar, scalar_name(each.symbol), layer.scalars[each.symbol].declared));
    case form::mean: return language::mean_of_operands(operands.data(), count);
    case form::quantize: return quantized(each, operands);
    case form::requantize:
      return requantize(*operands[0], *operands[1], *operands[2], each.value == 1 ? round_twice : round_once);
    case form::operation:
      if (each.code == op::cumsum) return cumsum(*operands[0], *operands[1]);
      if (each.code == op::argtop) return argtop(*operands[0], *operands[1], *operands[2]);
      if (detail::is_reduction(each.code))
        return language::reduce_operands(each.code, operands.data(), count);
      return {language::operation_node(each.code, each.element), operands.data(), count};
    default: break;
  }
  const tensor_recipe& tensor = layer.tensors[each.symbol];
  return {language::named_node(op::load, tensor_name(each.symbol), tensor.element,
                               static_cast<int>(tensor.axes.size())),
          operands.data(), count};
}

std::string cpp_name(type element) {
  const std::string name = detail::name_of(element);
  if (detail::is_integer(element)) return "std::" + name + "_t";
  return detail::size_of(element) == 2 ? "lm::" + name : name;
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : ", ").append(part);
  return "(" + text + ")";
}

std::string term_text(const term& each, std::vector<std::string> operands) {
  switch (each.shape) {
    case form::literal: {
      if (std::isinf(each.value)) return each.value < 0 ? "-HUGE_VAL" : "HUGE_VAL";
      const std::string digits = detail::number_text({0, each.value}, type::f64);
      const bool looks_whole = digits.find_first_of(".e") == std::string::npos;
      return each.is_float ? digits + (looks_whole ? ".0" : "")
                           : std::to_string(static_cast<int>(each.value));
    }
    case form::index: return index_name(each.symbol);
    case form::scalar: return scalar_name(each.symbol);
    case form::load: return tensor_name(each.symbol) + joined(operands);
    case form::padded_load: {
      const std::string fill = operands.back();
      operands.pop_back();
      return "padded" + joined({tensor_name(each.symbol), fill}) + joined(operands);
    }
    case form::mean: return "mean" + joined(operands);
    case form::quantize:
      if (each.value == 1) operands.emplace_back("lm::ties_away");
      return "lm::quantize<" + cpp_name(each.element) + ">" + joined(operands);
    case form::requantize:
      operands.emplace_back(each.value == 1 ? "lm::round_twice" : "lm::round_once");
      return "lm::requantize" + joined(operands);
    default: break;
  }
  const std::string name = detail::name_of(each.code);
  if (each.element != type::none)
    return "lm::" + name + "<" + cpp_name(each.element) + ">" + joined(operands);
  if (name[0] >= 'a' && name[0] <= 'z') return "lm::" + name + joined(operands);
  return operands.size() == 1 ? name + operands[0] : operands[0] + " " + name + " " + operands[1];
}

std::string declarations(const recipe& layer, const std::set<int>& live) {
  std::set<std::string> lines;
  for (const int id : live) {
    const term& each = layer.terms[id];
    const auto declare = [&](const char* kind, const std::string& name, const std::string& rest) {
      lines.insert(std::string("  lm::") + kind + "<\"" + name + "\"" + rest + "> " + name + ";\n");
    };
    if (each.shape == form::index) {
      const int given = layer.given_extents[each.symbol];
      declare("index", index_name(each.symbol), given < 0 ? "" : ", " + std::to_string(given));
    } else if (each.shape == form::scalar) {
      declare("scalar", scalar_name(each.symbol), ", " + cpp_name(layer.scalars[each.symbol].declared));
    } else if (each.shape == form::load || each.shape == form::padded_load) {
      const tensor_recipe& tensor = layer.tensors[each.symbol];
      declare("tensor", tensor_name(each.symbol),
              ", " + cpp_name(tensor.element) + ", " + std::to_string(tensor.axes.size()));
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

}  // namespace

const char* index_name(int index) { return interned("i" + std::to_string(index)); }
const char* tensor_name(int tensor) { return interned("x" + std::to_string(tensor)); }
const char* scalar_name(int scalar) { return interned("s" + std::to_string(scalar)); }

std::unique_ptr<detail::program> build(const recipe& layer) {
  std::deque<expr> built;
  std::vector<const expr*> by_id(layer.terms.size());
  for (const int id : live_terms(layer)) {
    std::vector<const expr*> operands;
    for (const int operand : layer.terms[id].operands) operands.push_back(by_id[operand]);
    by_id[id] = &built.emplace_back(build_term(layer, layer.terms[id], operands));
  }
  const auto written = std::make_unique<detail::written_layer>();
  written->name = "random";
  for (const output_recipe& output : layer.outputs)
    add_statement(*written, language::assignment{*by_id[output.target], *by_id[output.value], output.mode});
  return std::make_unique<detail::program>(detail::lower(*written));
}

bool is_valid(const recipe& layer) {
  return build(layer)->first_mistake.kind == detail::mistake_kind::no_mistake;
}

std::string as_cpp(const recipe& layer, const std::string& variable) {
  const std::set<int> live = live_terms(layer);
  std::string text = "inline constexpr auto " + variable + " = [] {\n" + declarations(layer, live);
  std::vector<std::string> names(layer.terms.size());
  for (const int id : live) {
    const term& each = layer.terms[id];
    std::vector<std::string> operands;
    for (const int operand : each.operands) operands.push_back(names[operand]);
    names[id] = term_text(each, operands);
    if (each.shape == form::index || each.shape == form::scalar || each.shape == form::load) continue;
    text += "  const lm::expr e" + std::to_string(id) + " = " + names[id] + ";\n";
    names[id] = "e" + std::to_string(id);
  }
  text += "  return lm::layer(\"random\"";
  for (const output_recipe& output : layer.outputs)
    text += ", " + names[output.target] + (output.mode == detail::store_mode::add ? " += " : " = ") +
            names[output.value];
  return text + ");\n}();\n";
}

std::vector<recipe> simplifications(const recipe& layer) {
  std::vector<recipe> found;
  for (std::size_t dropped = 0; layer.outputs.size() > 1 && dropped < layer.outputs.size(); ++dropped) {
    recipe& simpler = found.emplace_back(layer);
    simpler.outputs.erase(simpler.outputs.begin() + static_cast<std::ptrdiff_t>(dropped));
  }
  const std::set<int> live = live_terms(layer);
  // The extents of an output are made to fit its subscripts as they are.
  recipe targets = layer;
  for (output_recipe& output : targets.outputs) output.value = output.target;
  const std::set<int> subscripts = live_terms(targets);
  for (auto id = live.rbegin(); id != live.rend(); ++id) {
    const term& each = layer.terms[*id];
    if (each.shape < form::operation || subscripts.contains(*id)) continue;
    for (const int operand : std::set<int>(each.operands.begin(), each.operands.end())) {
      found.emplace_back(layer).terms[*id] = layer.terms[operand];
    }
  }
  std::erase_if(found, [](const recipe& simpler) { return !is_valid(simpler); });
  return found;
}

}  // namespace lamina::fuzz
