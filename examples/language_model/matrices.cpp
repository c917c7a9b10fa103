#include "language_model/matrices.hpp"

#include <memory>
#include <string>
#include <type_traits>

#include "language_model/layers.hpp"

namespace examples::language {
namespace {

using namespace lamina::literals;

// Calls `visit.operator()<Type>()`.
template <class Visit>
auto with_type(gguf_type type, const Visit& visit) {
  using enum gguf_type;
  switch (type) {
    case f16: return visit.template operator()<f16>();
    case bf16: return visit.template operator()<bf16>();
    case q8_0: return visit.template operator()<q8_0>();
    case q4_0: return visit.template operator()<q4_0>();
    case q5_0: return visit.template operator()<q5_0>();
    case q4_k: return visit.template operator()<q4_k>();
    case q6_k: return visit.template operator()<q6_k>();
    case f32: break;
  }
  return visit.template operator()<f32>();
}

template <gguf_type Type, class Backend>
auto upload(Backend& owner, std::string_view bytes) {
  using element = const stored_as<Type>;
  return std::make_shared<buffer<Backend, element>>(
      owner, std::span(reinterpret_cast<element*>(bytes.data()), bytes.size() / sizeof(element)));
}

}  // namespace

template <class Backend>
projection<Backend>::projection(Backend& owner, const std::vector<gguf_tensor>& matrices)
    : owner_(owner), inputs_(matrices[0].shape[1]) {
  for (const gguf_tensor& each : matrices) outputs_ += each.shape[0];
  // Neighbours of one type become one matrix, which saves launches.
  std::size_t first_row = 0;
  for (auto first = matrices.begin(), next = first; first != matrices.end(); first = next) {
    std::size_t rows = 0;
    for (; next != matrices.end() && next->type == first->type; ++next) rows += next->shape[0];
    std::string joined;
    for (auto each = first; next - first > 1 && each != next; ++each) joined += each->bytes;
    products_.push_back(with_type(first->type, [&]<gguf_type Type>() {
      return make_product<Type>(joined.empty() ? first->bytes : joined, rows, first_row);
    }));
    first_row += rows;
  }
}

// A CPU multiplies bytes much faster than floats. A GPU waits for memory either way, and would lose a launch.
template <class Backend>
template <gguf_type Type>
auto projection<Backend>::make_product(std::string_view bytes, std::size_t rows, std::size_t first_row)
    -> product {
  constexpr bool is_cpu = std::is_same_v<Backend, kokkos_backend>;
  constexpr bool takes_bytes = is_cpu && std::is_same_v<stored_as<Type>, std::uint8_t>;
  takes_bytes_ = takes_bytes_ || takes_bytes;
  const auto memory = upload<Type>(owner_, bytes);
  const auto view = memory->view({rows, bytes.size() / sizeof(stored_as<Type>) / rows});
  const auto weights = [&] {
    const auto shared = [](auto&& packed) {
      return std::make_shared<std::remove_cvref_t<decltype(packed)>>(std::forward<decltype(packed)>(packed));
    };
    if constexpr (takes_bytes) {
      return shared(pack<project_bytes<Type>>(owner_, "weights"_a = view));
    } else if constexpr (is_cpu) {
      return shared(pack<project<Type>>(owner_, "weights"_a = view));
    } else {
      return shared(view);
    }
  }();
  return [=, &owner = owner_, inputs = inputs_, outputs = outputs_, kept = memory](
             const activations<Backend>& x, std::size_t tokens, const buffer<Backend, float>& y) {
    const auto part = y.view({tokens, rows}, {outputs, 1}, first_row);
    if constexpr (takes_bytes) {
      launch<project_bytes<Type>>(owner, "products", "codes"_a = x.codes.view({tokens, inputs}),
                                  "steps"_a = x.steps.view({tokens, inputs / block_size}),
                                  "weights"_a = *weights, "y"_a = part);
    } else {
      launch<project<Type>>(owner, "products", "x"_a = x.values.view({tokens, inputs}),
                            "weights"_a = *weights, "y"_a = part);
    }
  };
}

template <class Backend>
void projection<Backend>::operator()(const activations<Backend>& x, std::size_t tokens,
                                     const buffer<Backend, float>& y) const {
  if (const std::size_t blocks = tokens * inputs_ / block_size; takes_bytes_) {
    launch<quantize_blocks>(owner_, "quantising", "x"_a = x.values.view({blocks, block_size}),
                            "codes"_a = x.codes.view({blocks, block_size}),
                            "steps"_a = x.steps.view({blocks}));
  }
  for (const product& each : products_) each(x, tokens, y);
}

template <class Backend>
embedder<Backend> make_embedder(Backend& owner, const gguf_tensor& table) {
  return with_type(table.type, [&]<gguf_type Type>() -> embedder<Backend> {
    const std::size_t rows = table.shape[0], width = table.shape[1],
                      elements = table.bytes.size() / sizeof(stored_as<Type>) / rows;
    return [=, &owner, memory = upload<Type>(owner, table.bytes)](const auto& ids, std::size_t tokens,
                                                                  const auto& state, const auto& y) {
      launch<embed<Type>>(owner, "embedding", "ids"_a = ids.view({tokens}),
                          "weights"_a = memory->view({rows, elements}),
                          "state"_a = state.view({tokens, width}), "y"_a = y.view({tokens, width}));
    };
  });
}

template class projection<kokkos_backend>;
template class projection<opencl_backend>;
template embedder<kokkos_backend> make_embedder(kokkos_backend&, const gguf_tensor&);
template embedder<opencl_backend> make_embedder(opencl_backend&, const gguf_tensor&);

}  // namespace examples::language
