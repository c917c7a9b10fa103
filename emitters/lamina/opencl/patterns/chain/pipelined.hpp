#pragma once

// A chain of 16-bit floats on Hopper, by wgmma. Four warps find the tiles of keys that the mask leaves, and
// copy them into a ring. One or two teams of four multiply.

#include <string>
#include <vector>

#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/chain/infinite_values.hpp>
#include <lamina/opencl/tiles/chain/key_maps.hpp>
#include <lamina/opencl/tiles/chain/warp_scores.hpp>

namespace lamina::opencl::detail {

// A tile is handed over when it is known whether another follows. Every job has one, even if all are empty.
LAMINA_COLD inline void load_jobs(chain_group& group, const key_ring& ring) {
  kernel_printer& out = group.out;
  const int tile_keys = group.variant.tile_keys();
  const bool has_engine = group.variant.keys[0].fetch == fetched_by::engine;
  const key_maps maps(group, ring);
  const key_terms terms(group);
  const variable turn = out.declare(type::u32, "turn", 0);
  const counter taken = group.each_job();
  const variable first_turn = out.constant(type::u32, "first_turn", turn);
  const std::vector<shared_tile> queries = ring.queries(taken);
  for (const shared_tile& each : queries) {
    if (group.variant.query_buffers == 1) each.prefetch();
  }
  tile_mask mask(group);
  {
    const counter first_key = mask.each_tile(true);
    mask.skip_if_empty(first_key, format("{} == {} && {} + {} >= {}", turn, first_turn, first_key, tile_keys,
                                         group.end_key));
    {
      const scope follows = out.when("{} != {}", turn, first_turn);
      ring.hand_over_previous(turn, false);
    }
    const array_variable own_terms = terms.load(first_key);
    const key_ring::buffer buffer = ring.claim(turn);
    maps.start_loads(buffer, first_key);
    {
      const scope starts = out.when("{} == {}", turn, first_turn);
      ring.claim_queries(taken);
      for (const shared_tile& each : queries) each.start_load();
      if (has_engine) ring.expect_copies(buffer);
    }
    if (!has_engine) ring.expect_copies(buffer);
    terms.store(own_terms, buffer.key_terms);
    out.line("if ({} == 0) {} = {};", group.loader, buffer.first_key, first_key);
    if (group.chain.has_mask()) out.line("if ({} == 0) {} = {};", group.loader, buffer.is_full, mask.is_full);
    out.line("++{};", turn);
  }
  ring.hand_over_previous(turn, true);
}

// What work-items have written or copied to local memory is then seen by wgmma.
LAMINA_COLD inline void show_to_matrix_units(kernel_printer& out) {
  write_hopper_ptx(out, "fence.proxy.async.shared::cta");
}

// Two teams take turns at the matrix units. Otherwise they would multiply, and then leave them idle,
// together.
class team_turns {
 public:
  LAMINA_COLD explicit team_turns(const chain_group& group)
      : out_(group.out),
        // By way of the warp, so that the compiler knows that its lanes agree.
        team_(out_.constant(type::i32, "team", "{}({} / {})", extremum_in_warp_function(out_.file(), "min"),
                            group.item, warp_group_size)),
        takes_turns_(group.variant.multipliers() > warp_group_size &&
                     group.variant.depth_step + group.variant.tile_features() >
                         constants::widest_chain_without_turns) {
    const scope second = out_.when(takes_turns_ ? "{} == 1" : "", team_);
    pass();
  }

  [[nodiscard]] const variable& team() const { return team_; }

  LAMINA_COLD void take() const {
    if (takes_turns_) meet("sync", "1 + ", 2);
  }
  LAMINA_COLD void pass() const {
    if (takes_turns_) meet("arrive", "2 - ", 2);
  }
  LAMINA_COLD void meet_own_team() const { meet("sync", "3 + ", 1); }

  // The team meets for this.
  [[nodiscard]] LAMINA_COLD std::string holds_for_any(const std::string& condition) const {
    return format("{}({}, 3 + {})",
                  out_.file().helper("any_in_team", format(R"(
static bool any_in_team(bool holds, int barrier_number) {
  int found;
  __asm__ volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; bar.red.or.pred p, %2, {}, p; selp.s32 %0, 1, 0, p; }"
                   : "=r"(found) : "r"((int)holds), "r"(barrier_number) : "memory");
  return found;
})",
                                                           warp_group_size)),
                  condition, team_);
  }

 private:
  LAMINA_COLD void meet(const char* instruction, const char* barrier, int teams) const {
    out_.line(R"(__asm__ volatile("bar.{} %0, {};" :: "r"({}{}) : "memory");)", instruction,
              teams * warp_group_size, barrier, team_);
  }

  kernel_printer& out_;
  variable team_;
  bool takes_turns_;
};

// A team starts the next tile's first product behind this one's second, and waits for both.
LAMINA_COLD inline void attend_to_jobs(chain_group& group, const key_ring& ring) {
  kernel_printer& out = group.out;
  const bool has_mask = group.chain.has_mask(), is_online = group.chain.online.found();
  const team_turns turns(group);
  const variable turn = out.declare(type::u32, "turn", 0);
  const counter taken = group.each_job();
  const std::vector<shared_tile> queries = ring.queries(taken);
  std::vector<variable> own_queries;
  own_queries.reserve(queries.size());
  for (const shared_tile& each : queries) {
    own_queries.push_back(each.described(numbered("own_queries", own_queries.size()),
                                         format("{} * {}", turns.team(), warp_group_rows)));
  }
  const row_terms of_rows(group);
  const running_results results(group, {});
  out.blank();
  turns.take();
  {
    const counter is_first = out.loop_over("is_first", "bool {0} = true;; {0} = false");
    const key_ring::buffer buffer = ring.await_full(turn);
    const variable first_key = out.define("first_key", buffer.first_key);
    const variable is_last = out.constant(type::boolean, "is_last", buffer.is_last);
    const variable is_full = has_mask ? out.constant(type::boolean, "is_full", buffer.is_full) : variable{};
    {
      const scope was_copied =
          out.when(group.variant.keys[0].fetch == fetched_by::engine ? is_first.text : "");
      show_to_matrix_units(out);
    }
    const warp_scores scores(group, first_key.text);
    scores.start_in_groups(queries, own_queries, buffer.loaded);
    turns.pass();
    const variable is_finite =
        has_mask && !is_online ? out.declare(type::boolean, "is_finite", "true") : variable{};
    if (has_mask) {
      const scope partial = out.when("!{}", is_full);
      if (is_online) {
        clear_infinite_values(group, buffer.values, buffer.infinities_at, turn);
      } else {
        out.line("{} = !{};", is_finite, turns.holds_for_any(has_infinite_values(group, buffer.values)));
      }
    }
    await_group_products(out, 0);
    scores.pin_products();
    pin_all(group, results.sums.values);
    {
      const scope follows = out.when("!{}", is_first);
      ring.release_previous(turn);
    }
    {
      const scope ends = out.when(is_last);
      ring.release_queries(taken);
    }
    results.carry();
    out.blank();
    is_online ? scores.weigh_online(is_full, results) : scores.weigh(is_full, of_rows, buffer.key_terms);
    if (is_finite.exists()) {
      const scope rare = out.when("!{}", is_finite);
      multiply_key_by_key(group, first_key, scores.values, results.sums);
    } else if (has_mask) {
      const scope partial = out.when("!{}", is_full);
      turns.meet_own_team();
      const scope cleared = out.when("{} == {}", buffer.infinities_at, turn);
      show_to_matrix_units(out);
      turns.meet_own_team();
      add_infinite_values(group, first_key, results.sums);
    }
    out.blank();
    const array_variable weights = scores.as_left_operands(results.sums);
    turns.take();
    {
      const scope usual = out.when(is_finite.text);
      scores.start_in_groups(weights, buffer.values, results.sums);
    }
    out.line("++{};\nif ({}) break;", turn, is_last);
  }
  turns.pass();
  await_group_products(out, 0);
  pin_all(group, results.sums.values);
  ring.release_previous(turn);
  out.blank();
  results.finish();
  group.variant.split ? results.save_part() : results.store();
}

LAMINA_COLD inline void print_pipelined_chain(kernel_printer& out, const stage& step,
                                              const chain_variant& variant) {
  out.describe(
      format("Each group takes one block of {} rows after another through {}, {} at a time, on the matrix "
             "units. Its last four warps only load.",
             variant.tile_rows(), variant.split ? "a part of the keys" : "the keys", variant.tile_keys()));
  chain_group group(out, step, variant);
  const key_ring ring(group);

  out.describe("It needs the directive .minnctapersm 1 beside its .reqntid.");
  out.blank();
  {
    const scope role = out.when("{} >= {}", group.item, variant.multipliers());
    share_out_registers(out, variant.group_size(), true);
    load_jobs(group, ring);
    await_copies(out);
    role.otherwise();
    share_out_registers(out, variant.group_size(), false);
    attend_to_jobs(group, ring);
  }
  out.finish();
}

}  // namespace lamina::opencl::detail
