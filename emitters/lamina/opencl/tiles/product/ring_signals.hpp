#pragma once

// How the loader of a pipelined ring and the warps that multiply tell each other that a buffer is full, or
// free again. A *turn* counts the buffers that have been filled, over all of a group's tiles.

#include <string>

#include <lamina/opencl/tiles/product/ring_buffer.hpp>

namespace lamina::opencl::detail {

class ring_signals {
 public:
  static constexpr int bytes_for(const tile_shape& shape) { return 2 * shape.buffers * 8; }

  // Declares them at `address`, and has the whole group wait until they are ready.
  LAMINA_COLD ring_signals(product_printer& out, const piece& address, const variable& item,
                           int reading_warps)
      : out_(out),
        buffers_(out.shape().buffers),
        full_(out.local_pointer(type::i64, "full", "({})({})", dialect::pointer(dialect::local, type::i64),
                                address)),
        free_(out.local_pointer(type::i64, "vacant", "{} + {}", full_, buffers_)) {
    const std::string start = start_signal_function(out.file());
    {
      const scope one_each = out.when("{} < {}", item, buffers_);
      const int decoded = out.variant().pipeline.decoded_side();
      out.line("{}({} + {}, {});", start, full_, item,
               1 + (decoded == none ? 0 : out.shape().lines(decoded) / warp_size));
      out.line("{}({} + {}, {});", start, free_, item, reading_warps);
      write_hopper_ptx(out, "fence.proxy.async");
    }
    out.barrier();
  }

  // For the loader: waits until the turn's buffer is free. Returns the signal that its copies must report to.
  [[nodiscard]] LAMINA_COLD array_variable await_vacant(const variable& turn) const {
    await(free_, turn, format("{} / {} + 1", turn, buffers_));
    return out_.local_pointer(type::i64, "signal", "{} + {} % {}", full_, turn, buffers_);
  }

  LAMINA_COLD void expect_copies(const array_variable& signal) const {
    int lines = 0;
    for (const int side : {0, 1}) {
      if (side != out_.variant().pipeline.decoded_side())
        lines += static_cast<int>(out_.operands(side).size()) * out_.shape().lines(side);
    }
    out_.line("{}({}, {});",
              out_.file().helper("expect_bytes", format(R"(
// Arrives, and keeps the round open until the copy engine has reported so many bytes.
static void expect_bytes($local long* signal, uint bytes) {
  __asm__ volatile("{}mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                   :: "r"((uint)(size_t)signal), "r"(bytes) : "memory");
})",
                                                        hopper_only)),
              signal, lines * out_.line_bytes());
  }

  LAMINA_COLD void await_full(const variable& turn) const {
    await(full_, turn, format("{} / {}", turn, buffers_));
  }

  // Frees the buffer of the turn before this one. One lane of each warp has to.
  LAMINA_COLD void release_previous(const variable& turn, const piece& condition) const {
    out_.line("if ({}) {}({} + ({} - 1) % {});", condition, arrive_function(out_.file()), free_, turn,
              buffers_);
  }

 private:
  LAMINA_COLD void await(const array_variable& signals, const variable& turn, const piece& round) const {
    out_.line("{}({} + {} % {}, {});", await_round_function(out_.file()), signals, turn, buffers_, round);
  }

  product_printer& out_;
  int buffers_;
  array_variable full_;
  array_variable free_;
};

}  // namespace lamina::opencl::detail
