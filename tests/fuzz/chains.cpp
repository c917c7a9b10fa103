#include "fuzz/chains.hpp"

#include <cmath>

namespace lamina::fuzz {
namespace {

using detail::none;

class chain_maker {
 public:
  chain_maker(expression_maker& make, dice& roll, type element)
      : make_(make), roll_(roll), has_runs_(element != type::none && roll.percent(60)) {
    batch_ = make.new_indices(roll.percent(35) ? 1 : 0);
    rows_ = make.new_indices(roll.one_of({0, 1, 1, 1, 1, 1, 2}));
    keys_ = make.new_indices(1);
    // Short ones leave room for rows and keys of several tiles. Matrix units copy runs of eight 16-bit
    // values.
    depth_ = make.new_indices(1, has_runs_ ? 8 : roll.one_of({-1, 1, 2, 3, 17}));
    features_ = has_runs_ || rows_ == 0 || roll.percent(75)
                    ? make.new_indices(1, has_runs_ ? 8 : roll.one_of({-1, 1, 2, 5, 18}))
                    : 0;
    element_ = element != type::none ? element : make.storage(true);
  }

  chain_results run() {
    int score = scores();
    if (detail::size_of(element_) == 2 && features_ != 0 && roll_.percent(35)) return rounded(score);
    if (roll_.percent(15)) score = one_of({op::add, op::multiply}, {score, scores()});
    const int changed = make_.around(score, true, batch_ | rows_ | keys_, 2);
    mask_ = roll_.percent(65) ? condition() : none;
    return roll_.percent(65) ? online(changed) : plain(changed);
  }

 private:
  int apply(op code, const std::vector<int>& operands) { return make_.operation(code, operands); }
  int one_of(std::initializer_list<op> codes, const std::vector<int>& operands) {
    return apply(roll_.one_of(codes), operands);
  }
  int real(double value) { return make_.literal(value, true); }
  int along_keys(op code, int term) { return make_.reduction(code, keys_, term); }
  int times(int a, int b) {
    return roll_.percent(50) ? apply(op::multiply, {a, b}) : apply(op::multiply, {b, a});
  }
  chain_results results(int per_row, int per_feature) const {
    return {per_row, batch_ | rows_, per_feature, features_};
  }

  int keyed(index_set inner) {
    if (rows_ != 0 && roll_.percent(12))
      return make_.grouped_load(element_, batch_ | keys_ | inner, *detail::members{rows_});
    if (roll_.percent(12)) return make_.converted(make_.plain_load(type::i8, batch_ | keys_ | inner), true);
    return make_.plain_load(element_, batch_ | keys_ | inner, has_runs_ ? inner : 0);
  }

  int scores() {
    int query = make_.plain_load(element_, batch_ | rows_ | depth_);
    if (roll_.percent(20)) query = make_.around(query, true, batch_ | rows_ | depth_, 1);
    const int key = last_key_ = keyed(depth_);
    if (roll_.percent(85)) return make_.reduction(op::sum, depth_, times(query, key));
    return make_.reduction(roll_.one_of({op::sum, op::maximum}), depth_,
                           apply(op::abs, {apply(op::subtract, {query, key})}));
  }

  int position(index_set indices) {
    if (indices != 0 && roll_.percent(75)) return make_.index(*detail::members{indices});
    return make_.ids(batch_ | indices);
  }

  int comparison() {
    const int key = position(keys_), row = position(rows_), reach = make_.scalar(type::i32, -3, 90);
    switch (roll_.from_to(0, 6)) {
      case 0: return apply(op::less_equal, {key, apply(op::add, {row, reach})});
      case 1: return apply(op::less, {apply(op::abs, {apply(op::subtract, {row, key})}), reach});
      case 2: return apply(op::less, {key, apply(op::multiply, {make_.ids(batch_), reach})});
      case 3: {
        const int size = make_.literal(roll_.one_of({2, 40, 150}), false);
        return one_of({op::equal, op::not_equal},
                      {apply(op::divide, {row, size}), apply(op::divide, {key, size})});
      }
      case 4: return apply(op::less, {make_.ids(roll_.percent(50) ? keys_ : rows_ | keys_), reach});
      case 5:
        return apply(op::less, {one_of({op::min, op::max, op::add}, {apply(op::negate, {row}), key}), reach});
      default: return apply(op::less_equal, {key, row});
    }
  }

  int condition() {
    if (roll_.percent(10)) return apply(op::bit_not, {comparison()});
    return roll_.percent(30) ? one_of({op::bit_and, op::bit_and, op::bit_or}, {comparison(), comparison()})
                             : comparison();
  }

  int masked(int term, double otherwise) {
    if (mask_ == none) return term;
    const int fill = real(otherwise);
    if (roll_.percent(20)) return apply(op::select, {apply(op::bit_not, {mask_}), fill, term});
    if (roll_.percent(75)) return apply(op::select, {mask_, term, fill});
    return otherwise == 0 ? times(term, mask_)
                          : apply(op::add, {term, apply(op::select, {mask_, real(0), fill})});
  }

  chain_results online(int unmasked) {
    const int score = masked(unmasked, -HUGE_VAL), peak = along_keys(op::maximum, score);
    const int spelling = roll_.from_to(0, 7);
    int exponent = apply(op::subtract, {score, spelling == 0 ? apply(op::max, {peak, real(-30)}) : peak});
    if (spelling == 1) exponent = times(exponent, make_.scalar(type::f32, -0.2, 2));
    const int weight = apply(op::exp, {exponent}), total = along_keys(op::sum, weight);
    const int log_sum = apply(op::add, {peak, apply(op::log, {total})});
    if (features_ == 0)
      return results(roll_.percent(50)
                         ? log_sum
                         : along_keys(op::sum, times(apply(op::divide, {weight, total}), unmasked)),
                     none);
    const int value = keyed(features_);
    if (spelling == 2)
      return results(
          log_sum,
          along_keys(op::sum, times(apply(op::exp, {apply(op::subtract, {score, log_sum})}), value)));
    if (spelling < 5)
      return results(total, apply(op::divide, {along_keys(op::sum, times(weight, value)), total}));
    const int term = times(apply(op::divide, {weight, total}), value);
    return results(peak, along_keys(op::sum, spelling == 5 ? masked(term, 0) : term));
  }

  chain_results plain(int score) {
    const op code = roll_.one_of({op::sum, op::maximum, op::minimum, op::argmax});
    const int reduced = along_keys(code, masked(score, code == op::sum       ? 0
                                                       : code == op::minimum ? HUGE_VAL
                                                                             : -HUGE_VAL));
    if (features_ == 0) return results(reduced, none);
    const int weight = masked(apply(op::tanh, {score}), 0), value = keyed(features_);
    return results(reduced, along_keys(op::sum, times(weight, value)));
  }

  // As in the gradients of attention: the layer rounds its weights, and the values may be the keys.
  chain_results rounded(int score) {
    const auto term = [&] {
      return make_.plain_load(type::f32, batch_ | (roll_.percent(50) ? rows_ : keys_));
    };
    const int key = last_key_;
    mask_ = roll_.percent(75) ? condition() : none;
    int weight = apply(op::exp, {apply(op::subtract, {masked(apply(op::tanh, {score}), -HUGE_VAL), term()})});
    if (roll_.percent(60))
      weight = masked(times(weight, one_of({op::add, op::multiply}, {scores(), term()})), 0);
    weight = make_.operation(op::convert, {weight}, element_);
    if (roll_.percent(50)) features_ = depth_;
    const int value = features_ == depth_ ? key : keyed(features_);
    const int total = along_keys(op::sum, weight);
    return results(total, along_keys(op::sum, times(weight, value)));
  }

  expression_maker& make_;
  dice& roll_;
  index_set batch_, rows_, keys_, depth_, features_;
  type element_;
  bool has_runs_;
  int mask_ = none;
  int last_key_ = none;
};

}  // namespace

chain_results add_chain(expression_maker& make, dice& roll, type element) {
  return chain_maker(make, roll, element).run();
}

}  // namespace lamina::fuzz
