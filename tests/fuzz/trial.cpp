#include "fuzz/trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <set>

#include <lamina/reference/compare.hpp>

#include "fuzz/calls.hpp"
#include "fuzz/error_bounds.hpp"
#include "fuzz/forms.hpp"
#include "fuzz/generate.hpp"

namespace lamina::fuzz {
namespace {

using detail::number;
using testing::argument;
using testing::array;
using testing::layout;

// Keeps the interpreter quick. One shape of each layer is large enough for threads and several work-groups.
std::int64_t most_points(int shape_number) { return shape_number == shapes_per_layer - 1 ? 150000 : 12000; }

void share_memory_where_allowed(const detail::program& code, std::vector<argument>& given, dice roll) {
  std::uint32_t taken = 0;
  for (int output = 0; output < code.tensors.size(); ++output) {
    for (const int input : detail::members{code.tensors[output].may_reuse & ~taken}) {
      if (code.tensors[input].element != code.tensors[output].element ||
          given[input].tensor->extents() != given[output].tensor->extents() || !roll.percent(60))
        continue;
      given[output].tensor = given[input].tensor;
      taken |= detail::only(input);
      break;
    }
  }
}

// The tensors come in the program's order. Each has its own seed, so that shrinking keeps the others' data.
std::vector<argument> random_call(const recipe& source, const detail::program& code, int layer_seed,
                                  int shape_number) {
  const std::uint64_t seed = detail::hash_mix(0, layer_seed * shapes_per_layer + shape_number);
  dice roll(seed);
  const std::vector<std::int64_t> extents = random_extents(source, roll, most_points(shape_number));
  // Each mix of layouts may cost an OpenCL build, so a layer gets two: row-major, and one of its own.
  const bool row_major = shape_number % 4 < 2;
  const std::uint64_t mix = detail::hash_mix(0, ~layer_seed);
  const layout usual = testing::all_layouts[dice(mix).from_to(0, 5)];
  const auto number_in = [](const char* name) { return std::stoi(name + 1); };
  std::vector<argument> given;
  for (const detail::tensor_symbol& tensor : code.tensors) {
    dice own(detail::hash_mix(seed, number_in(tensor.name)));
    testing::seed_arrays(detail::hash_mix(seed, number_in(tensor.name)));
    dice placing(detail::hash_mix(mix, number_in(tensor.name)));
    const layout mixed = placing.percent(60) ? usual : testing::all_layouts[placing.from_to(0, 5)];
    const layout order = row_major ? own.one_of({layout::dense, layout::aligned}) : mixed;
    given.emplace_back(tensor.name,
                       random_tensor(source.tensors[number_in(tensor.name)], extents, order, own));
  }
  for (const detail::scalar_symbol& scalar : code.scalars) {
    const scalar_recipe& wanted = source.scalars[number_in(scalar.name)];
    testing::seed_arrays(detail::hash_mix(~seed, number_in(scalar.name)));
    given.emplace_back(scalar.name, array(wanted.declared, {}).randomised(wanted.low, wanted.high)());
  }
  if (shape_number % 4 == 1) share_memory_where_allowed(code, given, dice(mix));
  return given;
}

bool is_within(number found, number wanted, double bound, type element) {
  if (reference::detail::distance(found, detail::narrowed(wanted, element)) == 0) return true;
  return bound > 0 && found.real >= detail::narrowed({0, wanted.real - bound}, element).real &&
         found.real <= detail::narrowed({0, wanted.real + bound}, element).real;
}

bool has_mask(const detail::plan& planned) {
  return planned.has_chained && std::ranges::any_of(planned.chained->stages, [](const detail::stage& step) {
           return step.kind == pattern::chain && step.chain.has_mask();
         });
}

// `run` has to write what the layer would, through any views.
std::string try_call(const testing::erased_layer& layer, const std::vector<argument>& given,
                     const std::function<void()>& run, tally& counts) {
  const detail::program& code = *layer.code;
  const detail::arguments call = testing::arguments_for(code, given);
  reference::detail::interpreter points(code, call);
  error_bounds bounds(code, points, has_mask(*layer.plan));
  std::vector<std::pair<number, double>> expected;
  points.for_each_output([&](const detail::store& each) {
    expected.emplace_back(points.result_of(each), bounds.of_result(each));
  });

  run();

  std::string mismatch;
  auto next = expected.begin();
  points.for_each_output([&](const detail::store& each) {
    const detail::access& target = code.accesses[each.target];
    const detail::tensor_symbol& output = code.tensors[target.tensor];
    const auto [wanted, bound] = *next++;
    ++(bound == 0 ? counts.exact : (bound < HUGE_VAL ? counts.bounded : counts.undecided));
    const number found = reference::detail::read_element(call.tensors[target.tensor].data, output.element,
                                                         points.position_of(target));
    if (!mismatch.empty() || !(bound < HUGE_VAL) || is_within(found, wanted, bound, output.element)) return;
    testing::shape place;
    for (int axis = 0; axis < target.rank; ++axis) place.push_back(points.subscript_at(target, axis));
    const type held = detail::compute_type(output.element);
    mismatch = output.name + testing::text_of(place) + " is " + detail::number_text(found, held) + ", not " +
               detail::number_text(wanted, held) + " within " + detail::number_text({0, bound}, type::f32);
  });
  return mismatch;
}

// `attempt` returns a mismatch in words, or nothing.
std::string try_each_shape(
    const std::string& id, const recipe& source, const detail::program& code,
    const std::vector<testing::emitter>& emitters,
    const std::function<std::string(testing::emitter, const std::vector<argument>&)>& attempt) {
  for (int shape_number = 0; shape_number < shapes_per_layer; ++shape_number) {
    const testing::emitter which = emitters[shape_number % emitters.size()];
    const auto given = random_call(source, code, std::stoi(id), shape_number);
    const std::string context = " on " + testing::name_of(which) + ", with" + call_text(given);
    say_on_a_crash("FAILED " + id + ": a crash" + context + "\n" + as_cpp(source, "failing"));
    std::string mismatch;
    try {
      mismatch = attempt(which, given);
    } catch (const std::exception& refused) {
      mismatch = refused.what();
    }
    if (!mismatch.empty()) return mismatch + context;
  }
  return "";
}

// A view that is both an input and an output would no longer be the same view.
bool works_in_place(const std::vector<argument>& given) {
  std::set<const testing::guarded_memory*> seen;
  return std::ranges::any_of(given, [&](const argument& each) {
    return each.tensor && !seen.insert(&each.tensor->memory()).second;
  });
}

}  // namespace

std::string try_layer(const std::string& id, const recipe& source, const testing::erased_layer& layer,
                      const std::vector<testing::emitter>& emitters, tally& counts) {
  counts.add(*layer.plan);
  return try_each_shape(
      id, source, *layer.code, emitters, [&](testing::emitter which, const std::vector<argument>& given) {
        return try_call(layer, given, [&] { testing::run_on(which, layer, given); }, counts);
      });
}

std::string try_respelling(const std::string& id, const recipe& source, const testing::erased_layer& layer,
                           const respelling& other, const testing::erased_layer& respelt,
                           const std::vector<testing::emitter>& emitters, tally& counts) {
  const auto attempt = [&](testing::emitter which, const std::vector<argument>& given) -> std::string {
    const auto reworded = other.arguments(given);
    if (!reworded || works_in_place(given)) return "";
    ++counts.respelt_calls;
    const std::string forms = forms_of(layer, given), other_forms = forms_of(respelt, *reworded);
    if (forms != other_forms && !forms.empty() && !other_forms.empty())
      return "it runs as " + other_forms + " and not as " + forms;
    return try_call(layer, given, [&] { testing::run_on(which, respelt, *reworded); }, counts);
  };
  const std::string mismatch = try_each_shape(id, source, *layer.code, emitters, attempt);
  return mismatch.empty() ? "" : "as respelt below, " + mismatch + "\n" + as_cpp(other.layer, "respelt");
}

void print_failure(const std::string& id, const std::string& mismatch) {
  std::printf("FAILED %s: %s\n%s\n", id.c_str(), mismatch.c_str(), as_cpp(recipe_for(id), "failing").c_str());
  std::fflush(stdout);
}

void tally::add(const detail::plan& planned) {
  const bool is_ordered = std::ranges::any_of(
      planned.stages, [](const detail::stage& step) { return detail::is_ordered(step.kind); });
  ++layers[is_ordered ? 5 : (planned.has_chained ? 4 : static_cast<int>(planned.kind))];
}

int tally::report() const {
  const int total = std::accumulate(layers.begin(), layers.end(), 0);
  const auto elements = static_cast<double>(std::max<std::int64_t>(exact + bounded + undecided, 1));
  const auto share = [&](std::int64_t part) { return 100 * static_cast<double>(part) / elements; };
  std::printf(
      "%d layers at %d shapes each: %d map, %d row, %d contraction, %d general, %d with a chain, %d with a "
      "scan, a top or a scatter\n",
      total, shapes_per_layer, layers[0], layers[1], layers[2], layers[3], layers[4], layers[5]);
  std::printf("%.0f elements: %.1f%% exact, %.1f%% within a bound, %.1f%% undecided\n", elements,
              share(exact), share(bounded), share(undecided));
  std::printf("%d calls were also made in another spelling\n", respelt_calls);
  std::printf("%d passed, %d failed\n", total - failures, failures);
  return failures == 0 && total > 0 ? 0 : 1;
}

}  // namespace lamina::fuzz
