// The data of each workload, shared by Lamina and its peers, with the right answers from plain loops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

namespace bench {

using std::int64_t;

template <class T>
struct cache_line_allocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};
  T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), alignment)); }
  void deallocate(T* memory, std::size_t) { ::operator delete(memory, alignment); }
  bool operator==(const cache_line_allocator&) const = default;
};

template <class T>
using buffer = std::vector<T, cache_line_allocator<T>>;

enum class activation { none, relu, gelu, relu6, logistic };

// Each problem has an output `y`, the value `expected` at each of its positions, how many `terms` that
// value is made of, and the `tolerance` around it.

// `batch` independent products, each with its own weights [outputs][inputs]. They share the bias.
struct dense_problem {
  dense_problem(int64_t row_count, int64_t input_count, int64_t output_count, activation function,
                int64_t batch_count = 1);
  double expected(int64_t position) const;
  int64_t terms() const { return inputs; }
  static double tolerance(double value);

  int64_t batch, rows, inputs, outputs;
  activation applied;
  buffer<float> x, weights, bias, y;
};

struct imad_problem {
  imad_problem(int64_t row_count, int64_t input_count, int64_t output_count, int largest_weight);
  double expected(int64_t position) const;
  int64_t terms() const { return inputs; }
  // A peer scales in another order, and so may round the other way.
  static double tolerance(double) { return 1; }

  int64_t rows, inputs, outputs;
  float input_step, output_scale;
  buffer<std::uint8_t> x;
  buffer<std::int8_t> weights, y;
  buffer<float> weight_steps, bias;
};

struct convolution_shape {
  int64_t images, channels, side, outputs, window, padding;
  int64_t output_side() const { return side + 2 * padding - window + 1; }
};

// Square images in NCHW order, with a bias and a ReLU.
struct convolution_problem : convolution_shape {
  explicit convolution_problem(const convolution_shape& shape);
  double expected(int64_t position) const;
  int64_t terms() const { return channels * window * window; }
  static double tolerance(double value);

  buffer<float> x, weights, bias, y;
};

// A tensor [outer][length][inner] that is reduced along its middle axis.
struct row_problem {
  row_problem(int64_t outer_count, int64_t row_length, int64_t inner_count);
  int64_t terms() const { return length; }
  static double tolerance(double value);

  int64_t outer, length, inner;
  buffer<float> x, y;

 protected:
  int64_t row_start(int64_t position) const { return position - position / inner % length * inner; }
};

struct softmax_problem : row_problem {
  using row_problem::row_problem;
  double expected(int64_t position) const;
};

struct normalize_problem : row_problem {
  normalize_problem(int64_t outer_count, int64_t row_length, int64_t inner_count);
  double expected(int64_t position) const;

  static constexpr float epsilon = 1e-10f;
  buffer<float> scale;
};

// Writes x + residual to `sum`, and its RMSNorm to `y`.
struct rms_norm_problem : row_problem {
  rms_norm_problem(int64_t row_count, int64_t row_length);
  double expected(int64_t position) const;

  static constexpr float epsilon = 1e-6f;
  buffer<float> residual, gain, sum;
};

struct swiglu_problem {
  swiglu_problem(int64_t row_count, int64_t column_count);
  double expected(int64_t position) const;
  static int64_t terms() { return 1; }
  static double tolerance(double value) { return row_problem::tolerance(value); }

  int64_t rows, columns;
  buffer<float> gate, up, y;
};

struct quantized_problem {
  quantized_problem(int64_t count, activation function);
  double result_for(int code) const;
  double expected(int64_t position) const { return result_for(x[position]); }
  static int64_t terms() { return 1; }
  static double tolerance(double) { return 1; }

  activation applied;
  float input_scale = 0.0625f, output_scale;
  int input_offset = 120, output_offset = 3;
  buffer<std::uint8_t> x, y;
};

}  // namespace bench
