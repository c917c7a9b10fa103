// What one call would run, and why any of it is slow. An emitter supplies the facts that only it knows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <lamina/analysis/access_map.hpp>
#include <lamina/call/explain.hpp>

namespace lamina {

// `pattern`, `kernels`, `temporaries` and `text` are those of this call.
struct call_explanation : explanation {
  std::vector<lamina::pattern> forms;  // what each stage runs as, in order
  std::size_t scratch_bytes;
  std::vector<std::string> advice;  // a sentence or two for each thing that is slow; empty if nothing is
};

namespace detail {

class call_explainer {
 public:
  // `chosen` is the plan that runs, and `sizes` its binding. `why_as_written` is null unless the layer has a
  // canonical form that this call cannot take.
  [[gnu::cold]] call_explainer(const program& written, const plan& chosen, const arguments& call,
                               const binding& sizes, const char* why_as_written)
      : written_(written), plan_(chosen), code_(chosen.code), call_(call), sizes_(sizes) {
    if (why_as_written != nullptr) {
      advise(std::string("The layer runs as it was written, because ") + why_as_written +
             ". Otherwise it would be rewritten as a plain product or over whole blocks, which is faster.");
    }
  }

  // For each stage, in order. `method` is the emitter's own account of it, in a few words.
  [[gnu::cold]] void add_stage(pattern form, int kernels, const std::string& method) {
    const stage& step = plan_.stages[static_cast<int>(result_.forms.size())];
    result_.forms.push_back(form);
    result_.kernels += kernels;
    result_.passes += passes_of(code_, step, form);
    append_stage(stages_, code_, step, form, &sizes_);
    if (!method.empty()) stages_.append("    ").append(method).append("\n");
  }

  // For an access whose elements are taken side by side along `index`: by a vector's lanes, or by
  // neighbouring work-items.
  [[gnu::cold]] void advise_on_access(int access_id, int index) {
    const access& place = code_.accesses[access_id];
    if (index == none || !has(place.indices, index) || sizes_.extents[index] <= 1) return;
    const std::string along = name_of_index(index);
    if (has(computed_indices(code_, place), index)) {
      advise(access_text(access_id) + " works out a subscript for each " + along +
             ", so its elements are fetched one by one. It would be fast with a subscript that is a sum of "
             "indices times scalars, or one that does not depend on " +
             along + ".");
    } else if (const std::int64_t distance = strided_distance(sizes_, access_id, index);
               distance > 1 && distance != INT64_MAX) {
      advise(
          access_text(access_id) + " moves " + count(distance) + " elements for each " + along +
          ", so neighbouring values are not neighbours in memory. It would be fast if that stride were 1.");
    }
  }

  // For a padded access whose every element the emitter tests, unless it stays inside.
  [[gnu::cold]] void advise_on_padding(int access_id) {
    if (!code_.accesses[access_id].padded() || stays_inside(code_, sizes_, access_id)) return;
    advise(access_text(access_id) +
           " can leave its tensor, so every element is tested. It would be fast on a tensor that holds its "
           "own border.");
  }

  [[gnu::cold]] void advise(const std::string& sentences) {
    for (const std::string& known : result_.advice) {
      if (known == sentences) return;
    }
    result_.advice.push_back(sentences);
  }

  [[gnu::cold]] std::string access_text(int access_id) const {
    return formula_printer(code_).print_access(access_id);
  }

  [[gnu::cold]] call_explanation finish(std::int64_t scratch_bytes) {
    advise_on_temporaries();
    const bool is_one_stage =
        result_.forms.size() == 1 && (result_.forms[0] != pattern::row || plan_.kind != pattern::general);
    result_.pattern = is_one_stage ? result_.forms[0] : pattern::general;
    result_.temporaries = count_temporaries(plan_);
    result_.scratch_bytes = static_cast<std::size_t>(scratch_bytes);
    result_.formula = formula(written_);
    result_.reason = why_general(plan_);
    result_.text = heading_of(written_, result_) + ", scratch: " + count(scratch_bytes) + " bytes\n" +
                   stages_ + result_.reason;
    for (const std::string& each : result_.advice) result_.text.append("slow: ").append(each).append("\n");
    return result_;
  }

 private:
  static std::string count(std::int64_t value) { return number_text({value, 0}, type::i64); }

  std::string name_of_index(int index) const {
    std::string name;
    append_indices(name, code_, only(index));
    return name;
  }

  [[gnu::cold]] void advise_on_temporaries() {
    std::int64_t largest = 0;
    for (int tensor = 0; tensor < count_arguments(written_); ++tensor) {
      std::int64_t elements = 1;
      for (int axis = 0; axis < written_.tensors[tensor].rank; ++axis)
        elements *= call_.tensors[tensor].extents[axis];
      largest = greatest(largest, elements);
    }
    for (const tensor_symbol& each : code_.tensors) {
      if (each.is_argument() || sizes_.points(each.indices) <= largest) continue;
      std::string indices;
      append_indices(indices, code_, each.indices);
      advise(std::string("A ") +
             (each.use == role::kept || same_name(each.name, name_of(op::load)) ? "value" : each.name) +
             " for each " + indices + " is kept in scratch memory: " + count(sizes_.points(each.indices)) +
             " values, more than any tensor has. Calling the layer on slices keeps that small.");
    }
  }

  const program& written_;
  const plan& plan_;
  const program& code_;
  const arguments& call_;
  const binding& sizes_;
  std::string stages_;
  call_explanation result_{};
};

}  // namespace detail
}  // namespace lamina
