#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/backend.hpp"
#include "language_model/model.hpp"

namespace examples::language {

struct sampling {
  float temperature = 0;  // 0 takes the likeliest token
  std::size_t top_k = 0;  // 0 for all
  float top_p = 1;
};

// A model on a backend, with a cache of the tokens that it has read. They must fit its room.
class transformer {
 public:
  virtual ~transformer() = default;

  virtual void forget() = 0;
  // Precondition: there are some, and they are in the vocabulary.
  virtual void read(std::span<const std::int32_t> tokens) = 0;
  // The token that follows those. `share` is a random number from 0 to below 1.
  virtual std::int32_t sample(const sampling& rule, float share) = 0;
  // Reads all tokens but the last, and returns how well each predicts the next.
  virtual double perplexity(std::span<const std::int32_t> tokens) = 0;
};

// The model's file must stay mapped.
std::unique_ptr<transformer> make_transformer(backend& chosen, const llama_model& model, std::size_t room);

}  // namespace examples::language
