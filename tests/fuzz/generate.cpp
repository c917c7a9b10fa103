#include "fuzz/generate.hpp"

#include <algorithm>
#include <sstream>

#include "fuzz/blocks.hpp"
#include "fuzz/chains.hpp"
#include "fuzz/expressions.hpp"
#include "support/built_layer.hpp"

namespace lamina::fuzz {
namespace {

class layer_maker {
 public:
  // With `is_unusual`, outputs are spread out, and values are reinterpreted on their way there. With
  // `requantizes`, integers are scaled in fixed point on that way.
  layer_maker(dice& roll, dice& extras, bool is_unusual, bool requantizes)
      : roll_(roll),
        extras_(extras),
        make_(layer_, roll),
        is_unusual_(is_unusual),
        requantizes_(requantizes) {}

  recipe aimed_at(pattern kind) {
    if (kind != pattern::general && extras_.percent(25)) {
      (this->*extras_.one_of({&layer_maker::window, &layer_maker::window, &layer_maker::gather}))(kind);
      return layer_;
    }
    if (kind == pattern::map) map();
    if (kind == pattern::row) row();
    if (kind == pattern::contraction) contraction(false);
    if (kind == pattern::general) general();
    return layer_;
  }

  recipe over_pairs() {
    pairs();
    return layer_;
  }

  recipe over_blocks() {
    const int total = add_block_product(make_, roll_);
    // Scales are applied after a block's sum, which can turn NaN into an infinity.
    for (tensor_recipe& each : layer_.tensors) each.is_finite = true;
    output(total, make_[total].free, roll_.from_to(0, 1));
    return layer_;
  }

  // Matrix units take a chain whose result has the 16 bits of its tensors.
  recipe chained(bool is_narrow) {
    const type element = is_narrow ? roll_.one_of({type::f16, type::bf16}) : type::none;
    const auto [per_row, lines, per_feature, features] = add_chain(make_, roll_, element);
    if (per_feature != detail::none) output(per_feature, lines | features, 1, element);
    if (per_feature == detail::none || roll_.percent(30)) output(per_row, lines, 1);
    return layer_;
  }

  // A scan, a top or a scatter, or one after another.
  recipe ordered() {
    const index_set lines = make_.new_indices(roll_.one_of({0, 1, 1, 2}));
    const index_set line = make_.new_indices(1);
    index_set indices = lines | line;
    int value = roll_.percent(20) ? nested(indices, 1) : over_all(indices, roll_.from_to(0, 1));
    const int steps = roll_.one_of({1, 1, 2, 2, 4, 4, 4, 3, 5, 6});
    if ((steps & 1) != 0) value = make_.running_sum(*detail::members{line}, value);
    if ((steps & 2) != 0) {
      const index_set rank = make_.new_indices(1);
      layer_.ranks = {*detail::members{rank}, *detail::members{line}};
      indices = lines | rank;
      value = make_.ranking(*detail::members{rank}, *detail::members{line}, value);
      if (roll_.percent(50)) value = joined(value, over_all(indices, 0));
    }
    const type element = roll_.percent(50) ? (make_[value].is_float ? type::f32 : type::i32) : type::none;
    output(value, indices, roll_.from_to(0, 1), element, (steps & 4) != 0);
    if (roll_.percent(20)) output(any_reduction(indices & ~lines, value), lines, 1);
    return layer_;
  }

 private:
  bool mostly_float() { return roll_.percent(65); }

  void output(int core, index_set indices, int depth, type element = type::none, bool scatters = false) {
    if (requantizes_ && !make_[core].is_float) core = make_.requantized(core, indices);
    if (is_unusual_ && roll_.percent(40)) core = make_.reinterpreted(core);
    if (element == type::none) element = make_.storage(roll_.percent(75) == make_[core].is_float);
    const int value = make_.stored_as(element, make_.around(core, make_[core].is_float, indices, depth));
    const bool adds =
        (detail::is_float(element) || detail::size_of(element) >= 4) && extras_.percent(scatters ? 60 : 15);
    const int place = scatters      ? make_.computed_place(element, indices)
                      : is_unusual_ ? make_.spread_place(element, indices)
                                    : make_.plain_load(element, indices);
    layer_.outputs.push_back({place, value, adds ? detail::store_mode::add : detail::store_mode::write});
  }

  int over_all(index_set indices, int depth) {
    const bool is_float = mostly_float();
    return make_.around(make_.plain_load(make_.storage(is_float), indices), is_float, indices, depth);
  }

  int any_reduction(index_set bound, int body) {
    const op code = roll_.one_of({op::sum, op::sum, op::sum, op::maximum, op::maximum, op::minimum,
                                  op::argmax, op::prod, op::constant});
    if (code == op::constant) return make_.mean(bound, body);
    if (code == op::prod && make_[body].is_float) {
      // Near 1, so that a long product stays in range.
      const int small =
          make_.operation(op::multiply, {make_.operation(op::tanh, {body}), make_.literal(0.01, true)});
      body = make_.operation(op::add, {small, make_.literal(1, true)});
    }
    return make_.reduction(code, bound, body);
  }

  int joined(int a, int b) {
    const bool is_float = make_[a].is_float || make_[b].is_float;
    const op code = roll_.one_of({op::add, op::subtract, op::multiply});
    return make_.operation(code, {make_.converted(a, is_float), make_.converted(b, is_float)});
  }

  void map() {
    const index_set indices = make_.new_indices(roll_.one_of({0, 1, 1, 2, 2, 2, 3, 3, 4, 6}));
    if (roll_.percent(15))
      return output(make_.plain_load(roll_.one_of({type::u8, type::i8}), indices), indices, 1);
    for (int count = roll_.one_of({1, 1, 2, 3}); count > 0; --count) output(over_all(indices, 2), indices, 4);
  }

  void pairs() {
    const index_set batch = make_.new_indices(roll_.percent(25) ? 1 : 0);
    const index_set rows = make_.new_indices(roll_.one_of({1, 1, 2})), columns = make_.new_indices(1);
    const index_set depth = make_.new_indices(roll_.one_of({1, 1, 2}));
    const bool is_float = mostly_float();
    const type element = make_.storage(is_float);
    const int left = factor(make_.plain_load(element, batch | rows | depth), batch | rows | depth, depth);
    const int right = make_.plain_load(element, batch | columns | depth);
    const auto reduced = [&] {
      const int term = make_.operation(roll_.one_of({op::add, op::subtract, op::min, op::max}),
                                       {make_.converted(left, is_float), right});
      return make_.reduction(roll_.one_of({op::sum, op::sum, op::maximum, op::minimum}), depth,
                             roll_.percent(50) ? make_.operation(op::abs, {term}) : term);
    };
    const int total = reduced();
    output(roll_.percent(25) ? joined(total, reduced()) : total, batch | rows | columns, 2);
  }

  int with_variance(int element, index_set along) {
    const int centred = make_.operation(op::subtract, {element, make_.mean(along, element)});
    return joined(centred, make_.mean(along, make_.operation(op::multiply, {centred, centred})));
  }

  void row() {
    const index_set outer = make_.new_indices(roll_.one_of({0, 1, 1, 1, 2, 2}));
    if (outer != 0 && roll_.percent(15)) {
      const index_set taps = make_.new_indices(1, roll_.from_to(2, 3));
      const int out = *detail::members{outer};
      const int pixel =
          make_.window_load(make_.storage(mostly_float()), outer & ~detail::only(out), out, taps);
      return output(any_reduction(taps, pixel), outer, 2);
    }
    const index_set along = make_.new_indices(roll_.one_of({1, 1, 1, 2}));
    int element = over_all(outer | along, 2);
    if (make_[element].is_float && extras_.percent(15)) element = with_variance(element, along);
    int reduced = 0;
    for (int passes = roll_.from_to(1, 3); passes > 0; --passes) {
      reduced = any_reduction(along, element);
      const int mixed = joined(element, reduced);
      element = make_.around(mixed, make_[mixed].is_float, outer | along, 1);
    }
    const int stores = roll_.from_to(0, 3);
    if (stores != 0) output(element, outer | along, 2);
    if (stores < 2) output(reduced, outer, 2);
  }

  // A stencil, pooling, or a depthwise convolution.
  void window(pattern kind) {
    const index_set plain = make_.new_indices(roll_.from_to(0, 2));
    const index_set outs = make_.new_indices(roll_.one_of({1, 2, 2, plain == 0 ? 3 : 2}));
    const type element = make_.storage(mostly_float());
    if (kind == pattern::map) {
      const int centre = make_.plain_load(element, plain | outs);
      int total = make_.neighbour_of(centre);
      for (int count = roll_.from_to(1, 5); count > 0; --count)
        total = joined(total, make_.neighbour_of(centre));
      return output(total, plain | outs, 1);
    }
    const index_set taps = make_.new_indices(detail::count_of(outs), roll_.from_to(1, 4));
    const int pixel = make_.sliding_load(element, plain, outs, taps);
    if (kind == pattern::row)
      return output(any_reduction(taps, make_.around(pixel, make_[pixel].is_float, plain | outs | taps,
                                                     roll_.from_to(0, 1))),
                    plain | outs, 1);
    const int term = make_.operation(op::multiply, {pixel, make_.plain_load(element, plain | taps)});
    output(make_.reduction(op::sum, taps, term), plain | outs, 1);
  }

  // Rows of a table: alone, reduced, or weighted and summed.
  void gather(pattern kind) {
    const index_set lines = make_.new_indices(roll_.from_to(1, 2));
    const index_set along = make_.new_indices(1);
    const index_set terms = make_.new_indices(kind == pattern::map ? 0 : 1);
    const type element = make_.storage(mostly_float());
    int value = make_.gathered_load(element, lines | terms, *detail::members{along});
    if (kind == pattern::row) value = any_reduction(terms, value);
    if (kind == pattern::contraction)
      value = make_.reduction(
          op::sum, terms, make_.operation(op::multiply, {value, make_.plain_load(element, lines | terms)}));
    output(value, lines | along, 1);
  }

  int factor(int load, index_set indices, index_set depth) {
    const int kind = roll_.from_to(0, 9);
    if (kind < 6) return load;
    const type element = layer_.tensors[make_[load].symbol].element;
    if (kind < 8 && detail::size_of(element) == 1) {
      return make_.operation(op::subtract,
                             {load, roll_.percent(50) ? make_.scalar(element, 0, 100)
                                                      : make_.plain_load(element, indices & ~depth)});
    }
    return make_.around(load, make_[load].is_float || roll_.percent(30), indices, 2);
  }

  // What the canonical form takes out of a sum again.
  int with_invariants(int product, index_set free) {
    while (make_[product].is_float && extras_.percent(20)) {
      const int kind = extras_.from_to(0, 3);
      const int operand = kind == 0 ? make_.plain_load(type::f32, free) : make_.scalar(type::f32, 0.5, 2);
      product = kind == 3 ? make_.operation(op::negate, {product})
                          : make_.operation(kind == 2 ? op::divide : op::multiply, {product, operand});
    }
    return product;
  }

  void contraction(bool then_reduce) {
    const index_set batch = make_.new_indices(roll_.percent(25) ? 1 : 0);
    const index_set rows = make_.new_indices(roll_.one_of({0, 1, 1, 1, 1, 2}));
    const index_set columns = make_.new_indices(1);
    const index_set depth = make_.new_indices(roll_.one_of({1, 1, 1, 2}));
    const bool windowed = rows != 0 && roll_.percent(25);
    const index_set taps = windowed ? make_.new_indices(1, roll_.one_of({-1, 3})) : 0;
    const bool folded = (windowed || batch == 0) && roll_.percent(25);
    const index_set fold = folded ? make_.new_indices(1, windowed ? 2 : -1) : 0;
    const index_set shared = batch | depth | (windowed ? 0 : fold);

    const type left_type = roll_.one_of({type::f32, type::f32, type::f32, type::f16, type::bf16, type::f64,
                                         type::i8, type::u8, type::u8, type::i16});
    type right_type =
        detail::size_of(left_type) == 1 ? roll_.one_of({type::i8, type::i8, type::u8}) : left_type;
    if (roll_.percent(15)) right_type = make_.storage(mostly_float());
    const int out = windowed ? *detail::members{rows} : 0;
    const int pixel =
        windowed ? make_.window_load(left_type, shared | (rows & ~detail::only(out)), out, taps | fold)
                 : make_.plain_load(left_type, shared | rows);
    int left = factor(pixel, shared | rows, depth);
    if (extras_.percent(15))
      left = joined(left, make_.grouped_load(left_type, depth, *detail::members{columns}));
    const auto product = [&] {
      const index_set indices = shared | columns | taps;
      const int right =
          factor(windowed ? make_.plain_load(right_type, indices) : make_.load(right_type, indices), indices,
                 depth | taps);
      return make_.reduction(
          op::sum, depth | taps,
          with_invariants(make_.operation(op::multiply, {left, right}), batch | rows | columns));
    };
    int total = product();
    if (roll_.percent(15)) total = joined(total, product());
    const index_set indices = batch | rows | columns;
    if (folded) {
      const int body = make_.around(total, make_[total].is_float, indices | fold, 1);
      total = make_.reduction(roll_.one_of({op::sum, op::maximum, op::minimum}), fold, body);
    }
    if (then_reduce) total = joined(total, any_reduction(columns, total));
    for (int count = roll_.one_of({1, 1, 1, 2}); count > 0; --count) output(total, indices, 2);
  }

  int nested(index_set free, int levels) {
    if (levels == 0) return over_all(free, 1);
    const index_set kept = roll_.percent(60) ? free : free & static_cast<index_set>(roll_.from_to(0, 0xFFFF));
    const index_set bound = kept != free && roll_.percent(50) ? free & ~kept : make_.new_indices(1);
    const int inner = nested(kept | bound, levels - 1);
    const int reduced = any_reduction(bound, inner);
    return roll_.percent(60) ? joined(reduced, over_all(free, 0)) : reduced;
  }

  // As in the backward pass of a norm.
  void rows_and_columns() {
    const index_set batch = make_.new_indices(roll_.one_of({0, 0, 1}));
    const index_set across = make_.new_indices(roll_.one_of({1, 1, 2})), outer = batch | across;
    const index_set along = make_.new_indices(roll_.one_of({1, 1, 2}));
    const int plain = over_all(outer | along, 1);
    const int reduced = any_reduction(along, plain);
    const int element = joined(plain, reduced);
    const int stores = roll_.from_to(0, 3);
    if (stores != 0) output(element, outer | along, 1);
    if (stores < 2) output(reduced, outer, 1);
    for (int count = roll_.from_to(1, 2); count > 0; --count)
      output(any_reduction(across, roll_.percent(60) ? element : over_all(outer | along, 1)), batch | along,
             1);
  }

  void general() {
    if (extras_.percent(25)) return rows_and_columns();
    const int kind = roll_.from_to(0, 9);
    if (kind < 2) return contraction(true);
    const index_set indices = make_.new_indices(roll_.from_to(1, 2));
    if (kind < 4) {
      // No tensor has all three sets of indices, as in the distances between two sets of points.
      const index_set others = make_.new_indices(1);
      const index_set depth = make_.new_indices(1);
      const int near = over_all(indices | depth, 0);
      const int distance =
          any_reduction(depth, make_.operation(op::max, {near, over_all(others | depth, 0)}));
      return output(any_reduction(others, distance), indices, 1);
    }
    output(nested(indices, roll_.from_to(2, 3)), indices, 2);
    if (kind < 7)
      output(nested(detail::only(*detail::members{indices}), 1), detail::only(*detail::members{indices}), 1);
  }

  recipe layer_;
  dice& roll_;
  dice& extras_;  // for rarer choices, which so leave the other layers of each seed as they are
  expression_maker make_;
  bool is_unusual_;
  bool requantizes_;
};

}  // namespace

recipe generate(int seed, bool (*is_wanted)(const recipe&)) {
  dice roll(static_cast<std::uint64_t>(seed));
  dice extras(~static_cast<std::uint64_t>(seed));
  const auto aim = seed % 5 == 0 ? pattern::chain : static_cast<pattern>(seed % 4);
  const bool requantizes =
      seed % 9 == 6 && aim != pattern::chain && !has_blocks(seed) && is_wanted == nullptr;
  // A draw can be invalid, for instance by leaving an index without an extent, or have another pattern.
  for (;;) {
    layer_maker maker(roll, extras, seed % 7 == 3, requantizes);
    const bool is_pairwise = seed % 20 == 9;                    // every fourth row
    const bool is_ordered = seed % 20 == 7 || seed % 20 == 16;  // every fourth map and general layer
    recipe layer = aim == pattern::chain ? maker.chained(seed % 25 == 20)
                   : is_ordered          ? maker.ordered()
                   : has_blocks(seed)    ? maker.over_blocks()
                   : is_pairwise         ? maker.over_pairs()
                                         : maker.aimed_at(aim);
    if (requantizes && std::ranges::count(layer.terms, form::requantize, &term::shape) == 0) continue;
    if (!is_valid(layer) || (is_wanted != nullptr && !is_wanted(layer))) continue;
    const testing::built_layer built(*build(layer));
    const detail::plan& plan = *built.erased().plan;
    if (detail::has_ordered_steps(*built.erased().code) != is_ordered) continue;
    if (is_ordered || (aim == pattern::chain ? plan.has_chained : plan.kind == aim)) return layer;
  }
}

recipe recipe_for(const std::string& id) {
  std::istringstream steps(id);
  std::string step;
  std::getline(steps, step, '.');
  recipe layer = generate(std::stoi(step));
  while (std::getline(steps, step, '.')) layer = simplifications(layer).at(std::stoul(step));
  return layer;
}

}  // namespace lamina::fuzz
