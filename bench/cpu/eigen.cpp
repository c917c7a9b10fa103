// Eigen threads only its matrix product, so these routes share the rest out with OpenMP.
#if defined(__GNUC__) && !defined(__clang__)
// g++ 12 reports its own AVX-512 intrinsics once Eigen has inlined them.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <omp.h>

#include <Eigen/Core>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "peers.hpp"

namespace bench::eigen {
namespace {

using matrix = Eigen::Map<Eigen::MatrixXf>;
using table = Eigen::Map<Eigen::ArrayXXf, 0, Eigen::OuterStride<>>;
using values = Eigen::Map<Eigen::ArrayXf>;

// Positions that one step of a strided or short-row reduction covers.
constexpr int64_t block = 256;

// Calls body(begin, count) once on each thread.
template <class Body>
void in_parts(int64_t count, const Body& body) {
#pragma omp parallel
  {
    const int64_t begin = count * omp_get_thread_num() / omp_get_num_threads();
    body(begin, count * (omp_get_thread_num() + 1) / omp_get_num_threads() - begin);
  }
}

// Calls body(offset) for each contiguous row.
template <class Body>
route by_rows(const row_problem& problem, Body body) {
  return {"Eigen", "row by row", [&problem, body] {
#pragma omp parallel for
            for (int64_t row = 0; row < problem.outer; ++row) body(row * problem.length);
          }};
}

// Calls body(x, y) on tables whose rows are positions, and whose columns are the reduced axis.
template <class Body>
route across_positions(row_problem& problem, Body body) {
  return {"Eigen", "across positions", [&problem, body] {
#pragma omp parallel for collapse(2)
            for (int64_t outer = 0; outer < problem.outer; ++outer) {
              for (int64_t start = 0; start < problem.inner; start += block) {
                const int64_t offset = outer * problem.length * problem.inner + start;
                const int64_t count = std::min(block, problem.inner - start);
                const Eigen::OuterStride<> stride(problem.inner);
                body(table(&problem.x[offset], count, problem.length, stride),
                     table(&problem.y[offset], count, problem.length, stride));
              }
            }
          }};
}

using per_position = Eigen::Array<float, Eigen::Dynamic, 1, 0, block, 1>;

struct span {
  int64_t begin, count;
};

void multiply(dense_problem& problem, int64_t item, span rows, span outputs) {
  const int64_t first_row = item * problem.rows + rows.begin;
  const matrix x(&problem.x[first_row * problem.inputs], problem.inputs, rows.count);
  const matrix weights(&problem.weights[(item * problem.outputs + outputs.begin) * problem.inputs],
                       problem.inputs, outputs.count);
  matrix y(&problem.y[first_row * problem.outputs], problem.outputs, rows.count);
  y.middleRows(outputs.begin, outputs.count).noalias() = weights.transpose() * x;
}

void finish(dense_problem& problem, span rows, span outputs) {
  const values bias(&problem.bias[outputs.begin], outputs.count);
  for (int64_t row = rows.begin; row < rows.begin + rows.count; ++row) {
    values y(&problem.y[row * problem.outputs + outputs.begin], outputs.count);
    if (problem.applied == activation::relu) {
      y = (y + bias).max(0.0f);
    } else {
      y += bias;
      if (problem.applied == activation::gelu) y = 0.5f * y * (1 + (y / std::numbers::sqrt2_v<float>).erf());
    }
  }
}

}  // namespace

std::string version() {
  return std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION);
}

routes routes_to(dense_problem& problem) {
  const span rows{0, problem.rows}, outputs{0, problem.outputs};
  const auto part = [&problem](int64_t item, span own_rows, span own_outputs) {
    multiply(problem, item, own_rows, own_outputs);
    finish(problem, {item * problem.rows + own_rows.begin, own_rows.count}, own_outputs);
  };
  if (problem.batch > 1) {
    return {{"Eigen", "a product a thread", [=, &problem] {
#pragma omp parallel for
               for (int64_t item = 0; item < problem.batch; ++item) part(item, rows, outputs);
             }}};
  }
  const auto split_outputs = [=] {
    in_parts(outputs.count, [&](int64_t begin, int64_t count) { part(0, rows, {begin, count}); });
  };
  routes found{{"Eigen", "outputs split", split_outputs}};
  if (problem.rows == 1) {
    found.push_back({"Eigen", "one thread", [=] { part(0, rows, outputs); }});
    return found;
  }
  const auto split_rows = [=] {
    in_parts(rows.count, [&](int64_t begin, int64_t count) { part(0, {begin, count}, outputs); });
  };
  const auto own_threads = [=, &problem] {
    multiply(problem, 0, rows, outputs);
    in_parts(rows.count, [&](int64_t begin, int64_t count) { finish(problem, {begin, count}, outputs); });
  };
  found.push_back({"Eigen", "rows split", split_rows});
  found.push_back({"Eigen", "its own threads", own_threads});
  return found;
}

routes routes_to(softmax_problem& problem) {
  if (problem.inner > 1) {
    return {across_positions(problem, [](const table& x, table y) {
      per_position peak = x.col(0), total = per_position::Zero(x.rows());
      for (int64_t i = 1; i < x.cols(); ++i) peak = peak.max(x.col(i));
      for (int64_t i = 0; i < x.cols(); ++i) total += y.col(i) = (x.col(i) - peak).exp();
      total = total.inverse();
      y.colwise() *= total;
    })};
  }
  const int64_t length = problem.length;
  routes found{by_rows(problem, [&problem, length](int64_t offset) {
    const values x(&problem.x[offset], length);
    values y(&problem.y[offset], length);
    y = (x - x.maxCoeff()).exp();
    y *= 1 / y.sum();
  })};
  // One call of exp for many rows keeps its vectors full when the rows are short.
  const auto in_blocks = [&problem, length] {
#pragma omp parallel for
    for (int64_t start = 0; start < problem.outer; start += block) {
      const int64_t end = std::min(start + block, problem.outer);
      for (int64_t row = start; row < end; ++row) {
        const values x(&problem.x[row * length], length);
        values(&problem.y[row * length], length) = x - x.maxCoeff();
      }
      values all(&problem.y[start * length], (end - start) * length);
      all = all.exp();
      for (int64_t row = start; row < end; ++row) {
        values y(&problem.y[row * length], length);
        y *= 1 / y.sum();
      }
    }
  };
  found.push_back({"Eigen", "blocks of rows", in_blocks});
  return found;
}

routes routes_to(normalize_problem& problem) {
  if (problem.inner > 1) {
    return {across_positions(problem, [&problem](const table& x, table y) {
      per_position total = per_position::Constant(x.rows(), normalize_problem::epsilon);
      for (int64_t i = 0; i < x.cols(); ++i) total += x.col(i).square();
      total = total.rsqrt();
      for (int64_t i = 0; i < x.cols(); ++i) y.col(i) = x.col(i) * total * problem.scale[i];
    })};
  }
  return {by_rows(problem, [&problem](int64_t offset) {
    const values x(&problem.x[offset], problem.length), scale(problem.scale.data(), problem.length);
    const float factor = 1 / std::sqrt(x.square().sum() + normalize_problem::epsilon);
    values(&problem.y[offset], problem.length) = x * factor * scale;
  })};
}

routes routes_to(rms_norm_problem& problem) {
  return {by_rows(problem, [&problem](int64_t offset) {
    const auto row_of = [&](buffer<float>& tensor) { return values(&tensor[offset], problem.length); };
    values sum = row_of(problem.sum);
    sum = row_of(problem.x) + row_of(problem.residual);
    const float factor = 1 / std::sqrt(sum.square().mean() + rms_norm_problem::epsilon);
    row_of(problem.y) = sum * factor * values(problem.gain.data(), problem.length);
  })};
}

routes routes_to(swiglu_problem& problem) {
  return {{"Eigen", "one expression", [&problem] {
             in_parts(problem.rows * problem.columns, [&](int64_t begin, int64_t count) {
               const values gate(&problem.gate[begin], count), up(&problem.up[begin], count);
               values(&problem.y[begin], count) = gate * up / (1 + (-gate).exp());
             });
           }}};
}

}  // namespace bench::eigen
