#pragma once

// The local memory of a chain on Hopper: a ring of buffers that each take a tile of keys, its values and
// notes on it, and a ring of tiles of queries. A *turn* counts the buffers that have been filled, over all
// jobs.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

class key_ring {
 public:
  // One turn's share of it. The notes are in local memory.
  struct buffer {
    std::vector<shared_tile>
        loaded;  // the keys of each score, and then the values unless they are among those
    shared_tile values;
    array_variable key_terms;
    std::string first_key, is_full, infinities_at, is_last;
    std::string signal;  // that it is full
  };

  array_variable drafts;  // of the tensor maps

  static int buffer_runs(const chain_variant& variant) {
    return shared_tile::runs_of(variant, factors_loaded_with_keys(variant));
  }

  static int bytes_for(const chain_variant& variant) {
    return tile_runs(variant) * shared_tile::run_bytes + draft_bytes(variant) +
           (variant.buffers * (2 + notes) + variant.query_buffers) * 8;
  }

  // The whole group waits until the signals are ready.
  LAMINA_COLD explicit key_ring(const chain_group& group)
      : group_(group), out_(group.out), variant_(group.variant) {
    const auto pointer = [&](data_type target, const char* name, const std::string& address) {
      return out_.local_pointer(target, name, "({})({})", dialect::pointer(dialect::local, target), address);
    };
    runs_ = pointer({type::u32, 4}, "ring", reserve_in_ptx(out_, bytes_for(variant_)));
    drafts = pointer(type::u8, "drafts", format("{} + {}", runs_, tile_runs(variant_)));
    full_ = pointer(type::i64, "full", format("{} + {}", drafts, draft_bytes(variant_)));
    vacant_ = out_.local_pointer(type::i64, "vacant", "{} + {}", full_, buffers());
    vacant_queries_ = out_.local_pointer(type::i64, "vacant_queries", "{} + {}", vacant_, buffers());
    notes_ =
        pointer(out_.position_type(), "notes", format("{} + {}", vacant_queries_, variant_.query_buffers));
    out_.line("if ({0} < {1}) {2}({3} + {0}, {0} < {4} ? {5} : {6});", group.item,
              2 * buffers() + variant_.query_buffers, start_signal_function(out_.file()), full_, buffers(),
              variant_.loaders() / warp_size, variant_.multipliers() / warp_size);
    out_.line("if ({} < {}) {} = -1;", group.item, buffers(), note(group.item, infinities_at));
    out_.barrier();
  }

  // `taken` counts the group's jobs.
  [[nodiscard]] LAMINA_COLD std::vector<shared_tile> queries(const counter& taken) const {
    return shared_tiles(group_, factors_of_scores(variant_, factor_role::queries),
                        format("{} + {} + {} % {} * {}", runs_, buffers() * buffer_runs(variant_), taken,
                               variant_.query_buffers, query_runs(variant_)));
  }

  // For the loaders: these wait until there is room.
  LAMINA_COLD void claim_queries(const counter& taken) const {
    await(vacant_queries_, taken, variant_.query_buffers, true);
  }
  [[nodiscard]] LAMINA_COLD buffer claim(const variable& turn) const {
    await(vacant_, turn, buffers(), true);
    return buffer_of(turn);
  }

  // For each loader that has started copies of its own.
  LAMINA_COLD void expect_copies(const buffer& filled) const {
    out_.line("{}({});",
              out_.file().helper("expect_copies", format(R"(
// Keeps the round open until this work-item's copies have arrived.
static void expect_copies($local long* signal) {
  __asm__ volatile("{}cp.async.mbarrier.arrive.shared::cta.b64 [%0];" :: "r"((uint)(size_t)signal) : "memory");
})",
                                                         hopper_only)),
              filled.signal);
  }

  // Every loading warp has to pass on the buffer before the turn's.
  LAMINA_COLD void hand_over_previous(const variable& turn, bool ends_job) const {
    const std::string previous = format("({} - 1)", turn);
    out_.line("if ({} == 0) {} = {};", group_.loader, note(format("{} % {}", previous, buffers()), is_last),
              ends_job ? "true" : "false");
    synchronise_warp(out_);
    arrive(full_, previous, buffers());
  }

  [[nodiscard]] LAMINA_COLD buffer await_full(const variable& turn) const {
    await(full_, turn, buffers(), false);

    return buffer_of(turn);
  }

  // Every warp that multiplies has to do these, after its last product with the tile.
  LAMINA_COLD void release_previous(const variable& turn) const {
    arrive(vacant_, format("({} - 1)", turn), buffers());
  }
  LAMINA_COLD void release_queries(const counter& taken) const {
    arrive(vacant_queries_, taken, variant_.query_buffers);
  }

 private:
  enum note_kind : std::uint8_t { first_key, is_full, infinities_at, is_last, notes };

  static int draft_bytes(const chain_variant& variant) {
    return factors_loaded_with_keys(variant).size() * tensor_map_bytes;
  }
  static int query_runs(const chain_variant& variant) {
    return shared_tile::runs_of(variant, factors_of_scores(variant, factor_role::queries));
  }
  static int term_runs(const chain_variant& variant) {
    return variant.key_terms * variant.tile_keys() * size_of(type::f32) / shared_tile::run_bytes;
  }
  static int first_run_of_terms(const chain_variant& variant) {
    return variant.buffers * buffer_runs(variant) + variant.query_buffers * query_runs(variant);
  }
  static int tile_runs(const chain_variant& variant) {
    return first_run_of_terms(variant) + variant.buffers * term_runs(variant);
  }

  [[nodiscard]] int buffers() const { return variant_.buffers; }
  [[nodiscard]] std::string note(const piece& slot, note_kind which) const {
    return notes_.at(format("{} * {} + {}", slot, int{notes}, int{which}));
  }

  LAMINA_COLD void await(const array_variable& signals, const piece& turn, int slots,
                         bool starts_out_open) const {
    out_.line("{0}({1} + {2} % {3}, {2} / {3}{4});", await_round_function(out_.file()), signals, turn, slots,
              starts_out_open ? " + 1" : "");
  }

  LAMINA_COLD void arrive(const array_variable& signals, const piece& turn, int slots) const {
    out_.line("if ({} == 0) {}({} + {} % {});", group_.lane, arrive_function(out_.file()), signals, turn,
              slots);
  }

  [[nodiscard]] LAMINA_COLD buffer buffer_of(const variable& turn) const {
    const variable slot = out_.constant(type::u32, "slot", "{} % {}", turn, buffers());
    const std::vector<shared_tile> loaded =
        shared_tiles(group_, factors_loaded_with_keys(variant_),
                     format("{} + {} * {}", runs_, slot, buffer_runs(variant_)));
    const int score = variant_.values_among_keys;
    return {loaded,
            score == none ? loaded.back()
                          : shared_tile(group_, {factor_role::values},
                                        loaded[static_cast<std::size_t>(score)].memory().text),
            variant_.key_terms == 0
                ? array_variable{}
                : out_.local_pointer(type::f32, "key_terms", "({})({} + {} + {} * {})",
                                     dialect::pointer(dialect::local, type::f32), runs_,
                                     first_run_of_terms(variant_), slot, term_runs(variant_)),
            note(slot, first_key),
            note(slot, is_full),
            note(slot, infinities_at),
            note(slot, is_last),
            format("{} + {}", full_, slot)};
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  array_variable runs_, full_, vacant_, vacant_queries_, notes_;
};

}  // namespace lamina::opencl::detail
