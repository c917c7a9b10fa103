#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/backend.hpp"
#include "sentence_embeddings/model.hpp"

namespace examples::embeddings {

// One or more sentences, padded to one length of at most the model's max_tokens.
struct token_batch {
  std::vector<std::int32_t> ids;      // Sentence by sentence.
  std::vector<std::int32_t> lengths;  // Before padding; at least 1.
};

// The model on a backend.
class encoder {
 public:
  virtual ~encoder() = default;

  virtual void load(const token_batch& batch) = 0;
  // Launches the model on the batch last loaded, and does not wait.
  virtual void encode() = 0;
  // A unit vector for each sentence of that batch.
  virtual std::vector<float> read_embeddings() const = 0;
};

// The backend and the model must outlive the encoder.
std::unique_ptr<encoder> make_float_encoder(backend& chosen, const bert_model& model);
// For an OpenCL backend only.
std::unique_ptr<encoder> make_half_encoder(backend& chosen, const bert_model& model);
// The weights are quantised to suit the values that `sample` gives rise to.
std::unique_ptr<encoder> make_int8_encoder(backend& chosen, const bert_model& model,
                                           const token_batch& sample);

}  // namespace examples::embeddings
