// A contraction whose weights are decoded from a block format, or picked by a loaded subscript. Both emitters
// give each lane a column of them, so that all lanes are at one position of the period, which is a literal.
//
// This is no part of a plan, since few layers need it and it takes long to work out.
#pragma once

#include <cstdint>

#include <lamina/analysis/quads.hpp>
#include <lamina/analysis/scaled_codes.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail {

// One product: the sum of weights * activations, each of which is a varying value times its scales.
struct block_format {
  stream_layout layout;
  int group = 0;  // the positions that share their scales
  scaled_factor weights;
  scaled_factor activations;
  // Both are found only if the varying part of the weights is a field of up to 8 bits.
  linear_code linear;
  quad_layout quads;
  // If the quads are multiplied by bytes as integers: the node that gives those. Otherwise none.
  int byte_activations = none;

  constexpr int groups() const { return layout.period / group; }
  constexpr int quads_in_group() const { return group / 4; }
  // All that is evaluated from the streams.
  constexpr node_set weight_nodes() const {
    node_set roots = just(weights.varying);
    for (const scale_term& each : weights.scales) roots.insert(each.id);
    return roots;
  }
};

struct block_product {
  depth_indices depth;
  int column = none;  // the index of the weights' lines that the lanes follow
  // The other outer indices: those that change the weights, and those that do not or only through `selector`.
  index_set batch = 0;
  index_set rows = 0;
  int selector = none;  // a loaded subscript of the weights
  fixed_vector<block_format, max_products> formats{};

  constexpr bool found() const { return !formats.empty(); }
  // Whether a call has the span that the formats were worked out for.
  [[gnu::always_inline]] constexpr bool fits(const binding& sizes) const {
    return depth.outer == none || sizes.extents[depth.inner] == depth.span;
  }
};

// 0 unless the layer fixes it. Any that is too long for a period counts as one more than that.
constexpr int literal_extent(const program& code, int index) {
  const int given = code.indices[index].extent;
  if (given == none || code.nodes[given].code != op::constant) return 0;
  return static_cast<int>(least(code.nodes[given].constant.integer, longest_period + 1));
}

// A quick test, which spares most layers the analysis.
constexpr bool may_have_blocks(const program& code, const stage& step) {
  const contraction_pattern& product = step.contraction;
  if (step.kind != pattern::contraction || count_of(product.depth | product.folded) > 2 ||
      code.nodes[product.fold != none ? product.fold : product.products[0].sum].result != type::f32)
    return false;
  for (const int each : step.accesses) {
    const access& place = code.accesses[each];
    if ((place.indices & product.depth) == 0 || place.padded()) continue;
    if (is_integer(element_of(code, each)) || loaded_axis(code, place) != none) return true;
  }
  return false;
}

constexpr bool may_have_blocks(const plan& whole) {
  for (const stage& step : whole.stages) {
    if (may_have_blocks(whole.code, step)) return true;
  }
  return (whole.has_canonical && may_have_blocks(*whole.canonical)) ||
         (whole.has_chained && may_have_blocks(*whole.chained));
}

class block_finder {
 public:
  constexpr block_finder(const program& code, const stage& step)
      : code_(code), step_(step), sums_(step.contraction) {}

  constexpr block_product find() {
    if (!may_have_blocks(code_, step_) || !find_depth()) return {};
    // Of two sides that could be the weights, plain bytes are the activations.
    const int first = is_plain_bytes(1) && !is_plain_bytes(0) ? 0 : 1;
    for (const int side : {first, 1 - first}) {
      if (takes_weights_from(side)) return found_;
    }
    return {};
  }

 private:
  // A sum over groups and over the positions in each is one sum. Where a group's size is only known with the
  // call, it is taken to be the usual one.
  constexpr bool find_depth() {
    const index_set all = sums_.depth | sums_.folded;
    const int low = __builtin_ctz(all), high = 31 - __builtin_clz(all);
    depth_ = {none, low, 0};
    if (low == high) return true;
    const bool is_low_inner = sums_.fold != none
                                  ? has(sums_.depth, low)
                                  : literal_extent(code_, low) != 0 && literal_extent(code_, high) == 0;
    depth_ = {is_low_inner ? high : low, is_low_inner ? low : high, long_group};
    if (literal_extent(code_, depth_.inner) != 0) depth_.span = literal_extent(code_, depth_.inner);
    return depth_.span % short_group == 0 && (sums_.fold == none || take_fold_apart());
  }

  // The fold has to be a sum of the one product's sum times scales.
  constexpr bool take_fold_apart() {
    if (code_.nodes[sums_.fold].code != op::sum || sums_.products.size() != 1) return false;
    int sums = 0;
    for (int term : terms_of(code_, code_.nodes[sums_.fold].operands[0])) {
      if (reductions_in_scope(code_, just(term)).empty()) {
        if (fold_scales_.size() == 3) return false;
        fold_scales_.push_back({term, false});
        continue;
      }
      if (code_.nodes[term].code == op::convert) term = code_.nodes[term].operands[0];
      sums += term == sums_.products[0].sum ? 1 : 2;
    }
    return sums == 1;
  }

  constexpr depth_survey survey_of(const product& pair) const {
    node_set roots = just(pair.left.value);
    roots.insert(pair.right.value);
    for (const scale_term& each : fold_scales_) roots.insert(each.id);
    return {code_, roots, depth_};
  }

  constexpr bool is_plain_bytes(int side) const {
    const depth_survey survey = survey_of(sums_.products[0]);
    const factor_splitter splitter(survey);
    const int bytes = splitter.as_byte(splitter.without_scales(sums_.products[0].side(side).value).varying);
    return bytes != none && code_.nodes[bytes].code == op::load;
  }

  constexpr bool takes_weights_from(int side) {
    found_ = {};
    found_.depth = depth_;
    index_set candidates = sums_.lines(side);
    for (const int each :
         footprint_of(code_, just(sums_.products[0].side(side).value), [](int) { return false; }).accesses) {
      const access& place = code_.accesses[each];
      const int axis = loaded_axis(code_, place);
      if (axis == none || (place.indices & sums_.depth) == 0 ||
          (code_.nodes[place.axes[axis].value].indices & depth_.all()) != 0)
        continue;
      found_.selector = place.axes[axis].value;
    }
    if (found_.selector != none) candidates &= ~code_.nodes[found_.selector].indices;
    if (candidates == 0) return false;
    const int innermost = innermost_index(code_, code_.accesses[step_.stores[0].target]);
    found_.column = has(candidates, innermost) ? innermost : 31 - __builtin_clz(candidates);
    for (const product& pair : sums_.products) {
      if (!describe(pair, side, found_.formats[found_.formats.push_back({})])) return false;
    }
    found_.batch &= step_.outer & ~only(found_.column);
    found_.rows = step_.outer & ~only(found_.column) & ~found_.batch;
    return true;
  }

  // Notes the indices that move the streams. False if there is nothing to decode or to pick.
  constexpr bool note_streams(const stream_layout& layout) {
    bool is_worthwhile = found_.selector != none;
    for (const block_stream& stream : layout.streams) {
      const access& place = code_.accesses[stream.access];
      is_worthwhile = is_worthwhile || (stream.advance != 0 && has(place.indices, found_.column) &&
                                        is_integer(element_of(code_, stream.access)));
      for (int axis = 0; axis < place.rank; ++axis) {
        if (place.axes[axis].value != found_.selector)
          found_.batch |= code_.nodes[place.axes[axis].value].indices;
      }
    }
    return is_worthwhile;
  }

  constexpr bool describe(const product& pair, int side, block_format& format) {
    const depth_survey survey = survey_of(pair);
    if (!survey.nodes().fits) return false;
    const factor_splitter splitter(survey);
    format.weights = splitter.without_scales(pair.side(side).value);
    format.activations = splitter.without_scales(pair.side(1 - side).value);
    for (const scale_term& each : fold_scales_)
      (has(code_.nodes[each.id].indices, found_.column) ? format.weights : format.activations)
          .scales.push_back(each);
    format.layout = stream_finder(survey, format.weight_nodes(), found_.column).find();
    if (format.layout.period == 0 || !note_streams(format.layout) ||
        !has_few_operations(format.weight_nodes()))
      return false;

    format.linear = splitter.as_linear(format.weights.varying);
    format.group = depth_.span % long_group == 0 ? long_group : short_group;
    for (const int id : survey.nodes().ids) {
      const bool is_value = !survey.is_positional(id) && is_float(code_.nodes[id].result);
      const bool is_shared = (is_value || id == format.linear.zero.id) && survey.is_steady(id, short_group);
      if (is_shared && !survey.is_steady(id, long_group)) format.group = short_group;
    }
    if (format.linear.code != none)
      format.quads = quad_finder(survey, format.layout, format.linear.code).find(format.group);
    if (format.quads.found() && format.linear.rounding == type::f32)
      format.byte_activations = splitter.as_byte(format.activations.varying);
    // Small integers neither wrap nor round.
    const bool is_small = format.quads.found() && size_of(pair.side(1 - side).storage) == 1;
    return code_.nodes[pair.sum].result == type::f32 ||
           (code_.nodes[pair.sum].result == type::i32 && is_small);
  }

  // A value that is used twice is compiled twice.
  constexpr bool has_few_operations(const node_set& roots) const {
    constexpr int most = 512;
    int sizes[max_nodes] = {};
    for (const int id : reachable(code_, roots)) {
      sizes[id] = 1;
      for_each_input(code_, id, [&](int input) { sizes[id] += sizes[input]; });
      if (sizes[id] > most) return false;
    }
    return true;
  }

  const program& code_;
  const stage& step_;
  const contraction_pattern& sums_;
  depth_indices depth_;
  scale_list fold_scales_{};
  block_product found_;
};

}  // namespace lamina::detail
