#pragma once

// The local memory of a chain on Hopper: a ring of buffers that each take a tile of keys, its values and
// notes on it, and a ring of tiles of queries. A *turn* counts the buffers that have been filled, over all
// jobs.

#include <cstdint>
#include <string>

#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

class key_ring {
 public:
  // One turn's share of it. The notes are in local memory.
  struct buffer {
    shared_tile keys, values;
    std::string first_key, is_full, infinities_at, is_last;
    std::string signal;  // that it is full
  };

  array_variable drafts;  // of two tensor maps

  static int buffer_runs(const chain_variant& variant) {
    return shared_tile::runs_of(variant, chain_factor::keys) +
           shared_tile::runs_of(variant, chain_factor::values);
  }

  static int bytes_for(const chain_variant& variant) {
    return tile_runs(variant) * shared_tile::run_bytes + draft_bytes +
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
    full_ = pointer(type::i64, "full", format("{} + {}", drafts, draft_bytes));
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
  [[nodiscard]] LAMINA_COLD shared_tile queries(const counter& taken) const {
    return {group_, chain_factor::queries,
            format("{} + {} + {} % {} * {}", runs_, buffers() * buffer_runs(variant_), taken,
                   variant_.query_buffers, shared_tile::runs_of(variant_, chain_factor::queries))};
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
  static constexpr int draft_bytes = 2 * tensor_map_bytes;
  enum note_kind : std::uint8_t { first_key, is_full, infinities_at, is_last, notes };

  static int tile_runs(const chain_variant& variant) {
    return variant.buffers * buffer_runs(variant) +
           variant.query_buffers * shared_tile::runs_of(variant, chain_factor::queries);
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
    const std::string start = format("{} + {} * {}", runs_, slot, buffer_runs(variant_));
    return {{group_, chain_factor::keys, start},
            {group_, chain_factor::values,
             format("{} + {}", start, shared_tile::runs_of(variant_, chain_factor::keys))},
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
