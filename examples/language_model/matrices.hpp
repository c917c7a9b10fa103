#pragma once

// A model's matrices on a backend. Their types are known only from the file, so each picks its layer at run
// time.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "common/backends.hpp"
#include "common/gguf.hpp"

namespace examples::language {

// Rows of activations, with room for them as blocks of bytes.
template <class Backend>
struct activations {
  buffer<Backend, float> values;
  buffer<Backend, std::int8_t> codes;
  buffer<Backend, float> steps;
};

// Matrices that take the same input, and whose outputs lie side by side.
template <class Backend>
class projection {
 public:
  projection(Backend& owner, const std::vector<gguf_tensor>& matrices);

  void operator()(const activations<Backend>& x, std::size_t tokens, const buffer<Backend, float>& y) const;

 private:
  using product =
      std::function<void(const activations<Backend>&, std::size_t, const buffer<Backend, float>&)>;

  template <gguf_type Type>
  product make_product(std::string_view bytes, std::size_t rows, std::size_t first_row);

  Backend& owner_;
  std::size_t inputs_;
  std::size_t outputs_ = 0;
  bool takes_bytes_ = false;
  std::vector<product> products_;
};

// Takes the tokens, their count, the state that it clears, and where their embeddings go.
template <class Backend>
using embedder = std::function<void(const buffer<Backend, std::int32_t>&, std::size_t,
                                    const buffer<Backend, float>&, const buffer<Backend, float>&)>;

template <class Backend>
embedder<Backend> make_embedder(Backend& owner, const gguf_tensor& table);

}  // namespace examples::language
