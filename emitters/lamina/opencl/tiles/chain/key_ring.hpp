#pragma once

// The local memory of a chain on Hopper: the queries, and a ring of buffers that each take a tile of keys, its
// values, and notes on it. A *turn* counts the buffers that have been filled.

#include <string>

#include <lamina/opencl/tiles/chain/shared_tile.hpp>

namespace lamina::opencl::detail {

class key_ring {
 public:
  // One turn's share of it.
  struct buffer {
    shared_tile keys, values;
    // In local memory. The first key is negative after the last tile.
    std::string first_key, is_full, infinities_at;
    std::string full, vacant;  // signals
  };

  static int bytes_for(const chain_variant& variant) {
    constexpr int words_of_a_buffer = 2 + notes;
    return tile_runs(variant) * shared_tile::run_bytes + variant.buffers * words_of_a_buffer * 8;
  }

  // The whole group waits until the signals are ready.
  LAMINA_COLD explicit key_ring(const chain_group& group) : group_(group), out_(group.out), variant_(group.variant) {
    const data_type run(type::u32, 4);
    const auto pointer = [&](data_type target, const char* name, const std::string& address) {
      return out_.local_pointer(target, name, "({})({})", dialect::pointer(dialect::local, target), address);
    };
    runs_ = pointer(run, "ring", reserve_in_ptx(out_, bytes_for(variant_)));
    full_ = pointer(type::i64, "full", format("{} + {}", runs_, tile_runs(variant_)));
    vacant_ = out_.local_pointer(type::i64, "vacant", "{} + {}", full_, buffers());
    notes_ = pointer(out_.position_type(), "notes", format("{} + {}", vacant_, buffers()));
    {
      const std::string start = start_signal_function(out_.file());
      const scope one_each = out_.when("{} < {}", group.item, buffers());
      out_.line("{}({} + {}, {});", start, full_, group.item, variant_.loaders());
      out_.line("{}({} + {}, {});", start, vacant_, group.item, variant_.multipliers() / warp_size);
      out_.assign(note(group.item, 2), -1);
    }
    out_.barrier();
  }

  [[nodiscard]] LAMINA_COLD shared_tile queries() const {
    return {group_, chain_factor::queries, format("{} + {}", runs_, buffers() * buffer_runs(variant_))};
  }

  // For the loaders: waits until the turn's buffer is free.
  [[nodiscard]] LAMINA_COLD buffer claim(const piece& turn) const { return await(turn, vacant_, " + 1"); }
  [[nodiscard]] LAMINA_COLD buffer await_full(const piece& turn) const { return await(turn, full_, ""); }

  // Every loader has to. The buffer is full when their copies have arrived too.
  LAMINA_COLD void hand_over(const buffer& filled) const {
    out_.line("{}({});", out_.file().helper("expect_copies", format(R"(
// Keeps the round open until this work-item's copies have arrived.
static void expect_copies($local long* signal) {
  __asm__ volatile("{}cp.async.mbarrier.arrive.shared::cta.b64 [%0];" :: "r"((uint)(size_t)signal) : "memory");
})", hopper_only)), filled.full);
    out_.line("{}({});", arrive_function(out_.file()), filled.full);
  }

  // Every warp that multiplies has to.
  LAMINA_COLD void release(const buffer& read) const {
    out_.line("if ({} == 0) {}({});", group_.lane, arrive_function(out_.file()), read.vacant);
  }

 private:
  static constexpr int notes = 3;

  static int buffer_runs(const chain_variant& variant) {
    return shared_tile::runs_of(variant, chain_factor::keys) + shared_tile::runs_of(variant, chain_factor::values);
  }
  static int tile_runs(const chain_variant& variant) {
    return variant.buffers * buffer_runs(variant) + shared_tile::runs_of(variant, chain_factor::queries);
  }

  [[nodiscard]] int buffers() const { return variant_.buffers; }
  [[nodiscard]] std::string note(const piece& slot, int which) const {
    return notes_.at(format("{} * {} + {}", slot, notes, which));
  }

  [[nodiscard]] LAMINA_COLD buffer await(const piece& turn, const array_variable& signals, const char* lead) const {
    const variable slot = out_.constant(type::u32, "slot", "{} % {}", turn, buffers());
    out_.line("{}({} + {}, {} / {}{});", await_round_function(out_.file()), signals, slot, turn, buffers(), lead);
    const std::string start = format("{} + {} * {}", runs_, slot, buffer_runs(variant_));
    return {{group_, chain_factor::keys, start},
            {group_, chain_factor::values, format("{} + {}", start, shared_tile::runs_of(variant_, chain_factor::keys))},
            note(slot, 0), note(slot, 1), note(slot, 2),
            format("{} + {}", full_, slot), format("{} + {}", vacant_, slot)};
  }

  const chain_group& group_;
  kernel_printer& out_;
  const chain_variant& variant_;
  array_variable runs_, full_, vacant_, notes_;
};

}  // namespace lamina::opencl::detail
