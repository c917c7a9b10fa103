// Checks a call, and chooses how it runs: in which of the layer's plans, and each stage in which form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <lamina/kokkos/runtime/compiled_plan.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

class call_choices {
 public:
  // `room` has the layer's choices_bytes. It, `written` and `values` have to outlive this.
  call_choices(const compiled_plan& written, const arguments& values, int workers, std::byte* room)
      : layer_(&written), values_(values), workers_(workers) {
    sizes_.accesses = reinterpret_cast<bound_access*>(room);
  }

  // Comes first, and once. If it fails, nothing else may be asked.
  // Where the other plans need more than `scratch_limit` bytes, the layer runs as it was written.
  // Where that does too, its contractions take as little as they can.
  status choose(std::size_t scratch_limit = SIZE_MAX) {
    const compiled_plan& written = *layer_;
    LAMINA_TRY(written.bind(written.steps.code, values_, sizes_));
    if (written.chained == nullptr || !takes_chains(written, scratch_limit)) {
      if (written.canonical == nullptr || !takes_canonical_form(written, scratch_limit)) choose_forms();
      if (static_cast<std::size_t>(scratch_bytes()) > scratch_limit) spare_scratch(written, scratch_limit);
    }
    return std::move(outcome_);
  }

  // In the form that runs.
  const compiled_plan& layer() const { return *layer_; }
  const binding& sizes() const { return sizes_; }
  // Null unless the layer has a canonical form that this call does not take.
  const char* why_as_written() const { return why_as_written_; }

  int stage_count() const { return layer_->steps.stages.size(); }
  pattern form(int position) const { return forms_[position]; }
  // Null unless the stage takes one.
  const shortcut* shortcut_of(int position) const {
    return shortcuts_[position] == none ? nullptr : &layer_->stages[position].shortcuts[shortcuts_[position]];
  }
  bool has_points(int position) const { return sizes_.points(layer_->steps.stages[position].outer) != 0; }

  // Scratch memory holds the temporaries, and then what the neediest contraction or chain takes.
  std::int64_t temporary_bytes() const { return sizes_.scratch_bytes; }
  std::int64_t stage_bytes() const { return stage_bytes_; }
  std::int64_t room_bytes() const { return room_bytes_; }
  bool fits_stack() const { return fits_stack_; }
  // What a caller has to provide, at any alignment.
  std::int64_t scratch_bytes() const {
    return fits_stack_ ? 0 : temporary_bytes() + stage_bytes_ + scratch_alignment;
  }

  call context_of(int position, std::byte* temporaries) const {
    std::int64_t room = room_beside_temporaries();
    const shortcut* const taken = shortcut_of(position);
    if (fits_stack_ &&
        (taken != nullptr ? taken->scratch != nullptr : forms_[position] == pattern::contraction))
      room -= stage_bytes_;
    return {layer_->steps.code,
            values_,
            sizes_,
            temporaries,
            scheduled_,
            greatest(room, tuning::least_room_bytes),
            nullptr,
            spares_scratch_};
  }

  // A schedule that is kept has the tensors' addresses in it. Call this when they have changed.
  void follow_moved_tensors() {
    if (scheduled_ != nullptr) choose_forms();
  }

 private:
  // Whether small temporaries are on the stack depends on the threads, so they always count as if they were.
  std::int64_t room_beside_temporaries() const {
    return room_bytes_ - (temporary_bytes() <= tuning::stack_scratch_bytes ? temporary_bytes() : 0);
  }

  void bind_again(const compiled_plan& accepted) {
    layer_ = &accepted;
    keep_first_failure(outcome_, accepted.bind(accepted.steps.code, values_, sizes_));
  }

  // Only contractions read panels, and keep the promises of a packed copy.
  bool has_packed_tensor() const {
    const program& code = layer_->steps.code;
    for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
      if (values_.tensors[tensor].packed != nullptr || values_.tensors[tensor].allocation != nullptr)
        return true;
    }
    return false;
  }

  [[gnu::noinline]] bool takes_chains(const compiled_plan& written, std::size_t scratch_limit) {
    if (has_packed_tensor()) return false;
    layer_ = written.chained;
    if (written.bind_canonical(layer_->steps.code, values_, sizes_) == nullptr &&
        suits_chains(layer_->steps, sizes_, tuning::chains)) {
      choose_forms();
      if (static_cast<std::size_t>(scratch_bytes()) <= scratch_limit) return true;
    }
    bind_again(written);
    return false;
  }

  [[gnu::cold, gnu::noinline]] bool takes_canonical_form(const compiled_plan& written,
                                                         std::size_t scratch_limit) {
    layer_ = written.canonical;
    const program& code = layer_->steps.code;
    why_as_written_ = contraction::reads_panels_of(code, values_, layer_->sites)
                          ? written.bind_canonical(code, values_, sizes_)
                          : "a tensor was packed for that form";
    if (why_as_written_ == nullptr) {
      choose_forms();
      if (static_cast<std::size_t>(scratch_bytes()) <= scratch_limit) return true;
      why_as_written_ = "it was given too little scratch memory";
    }
    bind_again(written);
    return false;
  }

  // If even that is too much, the need that is reported stays the one of scratch_bytes.
  [[gnu::cold, gnu::noinline]] void spare_scratch(const compiled_plan& written, std::size_t scratch_limit) {
    for (const bool spares : {true, false}) {
      spares_scratch_ = spares;
      bind_again(*layer_);
      choose_forms();
      if (static_cast<std::size_t>(scratch_bytes()) <= scratch_limit) return;
    }
    if (written.chained != nullptr && !takes_chains(written, SIZE_MAX)) choose_forms();
  }

  // Picks each stage's form, and finds the scratch memory that they need.
  void choose_forms() {
    const plan& steps = layer_->steps;
    scheduled_ = stage_count() == 1
                     ? reinterpret_cast<std::byte*>(sizes_.accesses + steps.code.accesses.size())
                     : nullptr;
    call context{steps.code, values_,        sizes_, nullptr, scheduled_, room_beside_temporaries(),
                 nullptr,    spares_scratch_};
    for (int position = 0; position < stage_count(); ++position) {
      const auto lay_out_columns = layer_->stages[position].row.lay_out;
      if (lay_out_columns != nullptr) lay_out_columns(steps.stages[position], context, sizes_);
    }
    // A shortcut is chosen for the room that it will have, which partial results may just have made less.
    context.room_bytes = room_beside_temporaries();
    std::int64_t counted_bytes = 0;
    stage_bytes_ = 0;
    const auto make_room = [&](scratch_need need) {
      stage_bytes_ = greatest(stage_bytes_, need.bytes);
      counted_bytes = greatest(counted_bytes, need.bytes - need.uncounted);
    };
    for (int position = 0; position < stage_count(); ++position) {
      const stage& step = steps.stages[position];
      const compiled_stage& forms = layer_->stages[position];
      shortcuts_[position] = static_cast<std::int8_t>(forms.choose_shortcut(step, context));
      if (const shortcut* const taken = shortcut_of(position)) {
        forms_[position] = taken->form;
        if (taken->check != nullptr) keep_first_failure(outcome_, taken->check(context));
        if (taken->scratch != nullptr) make_room(taken->scratch(context, workers_));
        continue;
      }
      const auto& product = forms.product;
      forms_[position] = product.choose_form == nullptr ? step.kind : product.choose_form(step, context);
      const bool is_chain = step.kind == pattern::chain;
      if ((forms_[position] != pattern::contraction && !is_chain) || !has_points(position)) continue;
      make_room(is_chain ? forms.chain.scratch(*forms.chain.recipe, context, workers_)
                         : product.scratch(*product.recipe, context, workers_));
    }
    fits_stack_ = temporary_bytes() + counted_bytes <= tuning::stack_scratch_bytes;
  }

  const compiled_plan* layer_;
  const arguments& values_;
  int workers_;
  // Read once, since files that are optimised differently disagree on it, and may share this class's code.
  std::int64_t room_bytes_ = tuning::stack_room_bytes;
  binding sizes_;
  status outcome_;
  std::byte* scheduled_ = nullptr;
  const char* why_as_written_ = nullptr;
  std::int64_t stage_bytes_ = 0;
  pattern forms_[max_stages];
  std::int8_t shortcuts_[max_stages];
  bool fits_stack_ = true;
  bool spares_scratch_ = false;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu
