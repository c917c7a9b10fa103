#include "sentence_embeddings/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "sentence_embeddings/dense_layers.hpp"
#include "sentence_embeddings/layers.hpp"

namespace examples::embeddings {
namespace {

constexpr lm::layers::normalize_options no_scale = {.scale = lm::layers::scale_table::none};
constexpr auto unit_length = lm::layers::normalize<float, 2, 1, lm::identity, no_scale>;

// The memory for one batch.
template <class Backend>
struct workspace {
  Backend& owner;
  const bert_model& model;
  std::size_t sentences;
  std::size_t tokens;
  std::size_t rows = sentences * tokens;

  buffer<Backend, std::int32_t> ids{owner, rows};
  buffer<Backend, std::int32_t> lengths{owner, sentences};
  buffer<Backend, float> state{owner, rows* model.features};
  buffer<Backend, float> queries{owner, rows* model.features};
  buffer<Backend, float> keys{owner, rows* model.features};
  buffer<Backend, float> values{owner, rows* model.features};
  buffer<Backend, float> attention{owner, rows* model.heads* tokens};
  buffer<Backend, float> inner{owner, rows* model.inner_features};
  buffer<Backend, std::int8_t> codes{owner, rows* std::max(model.features, model.inner_features)};
  buffer<Backend, float> steps{owner, rows};
  buffer<Backend, float> embeddings{owner, sentences* model.features};
};

template <class Backend>
struct norm_buffers {
  norm_buffers(Backend& owner, const norm_parameters& given)
      : gain(owner, given.gain), bias(owner, given.bias) {}

  buffer<Backend, const float> gain;
  buffer<Backend, const float> bias;
};

template <class Backend, template <class, auto> class Dense>
struct block {
  Backend& owner;
  const block_parameters& given;

  Dense<Backend, lm::identity> query{owner, given.query};
  Dense<Backend, lm::identity> key{owner, given.key};
  Dense<Backend, lm::identity> value{owner, given.value};
  Dense<Backend, lm::identity> attention_output{owner, given.attention_output};
  norm_buffers<Backend> attention_norm{owner, given.attention_norm};
  Dense<Backend, lm::gelu> expand{owner, given.expand};
  Dense<Backend, lm::identity> contract{owner, given.contract};
  norm_buffers<Backend> output_norm{owner, given.output_norm};
};

template <class Backend, template <class, auto> class Dense>
class bert_encoder final : public encoder {
 public:
  bert_encoder(Backend& owner, const bert_model& model)
      : owner_(owner),
        model_(model),
        words_(owner, model.words),
        positions_(owner, model.positions),
        segments_(owner, model.segments),
        embedding_norm_(owner, model.embedding_norm) {
    for (const block_parameters& given : model.blocks) blocks_.push_back({owner, given});
  }

  void load(const token_batch& batch) override {
    sentences_ = batch.lengths.size();
    tokens_ = batch.ids.size() / sentences_;
    if (!memory_ || sentences_ > memory_->sentences || tokens_ > memory_->tokens) {
      memory_.emplace(workspace<Backend>{owner_, model_, sentences_, tokens_});
    }
    memory_->ids.write(batch.ids);
    memory_->lengths.write(batch.lengths);
  }

  void encode() override {
    const std::size_t features = model_.features;
    const auto state = memory_->state.view({sentences_, tokens_, features});
    launch<embed_tokens>(
        owner_, "embed", "ids"_a = memory_->ids.view({sentences_, tokens_}),
        "words"_a = words_.view({model_.vocabulary, features}),
        "positions"_a = positions_.view({tokens_, features}), "segment"_a = segments_.view({features}),
        "gain"_a = embedding_norm_.gain.view({features}), "bias"_a = embedding_norm_.bias.view({features}),
        "eps"_a = model_.eps, "y"_a = state);

    for (auto& each : blocks_) run_block(each);

    const auto embeddings = memory_->embeddings.view({sentences_, features});
    launch<mean_pool>(owner_, "pool", "x"_a = state, "lengths"_a = lengths(), "y"_a = embeddings);
    launch<unit_length>(owner_, "normalize", "x"_a = embeddings, "y"_a = embeddings);
  }

  std::vector<float> read_embeddings() const override {
    std::vector<float> embeddings(sentences_ * model_.features);
    memory_->embeddings.read(embeddings);
    return embeddings;
  }

 private:
  using float_buffer = buffer<Backend, float>;

  auto lengths() const { return memory_->lengths.view({sentences_}); }

  void run_block(block<Backend, Dense>& layers) {
    const workspace<Backend>& memory = *memory_;
    const auto between = [&](const float_buffer& x, const float_buffer& y) {
      return dense_operands<Backend>{sentences_ * tokens_, x, y, memory.codes, memory.steps};
    };
    layers.query.run("query, key, value", between(memory.state, memory.queries));
    layers.key.run("query, key, value", between(memory.state, memory.keys));
    layers.value.run("query, key, value", between(memory.state, memory.values));

    // The queries and keys are spent once the scores are there, so their memory is used again.
    const float_buffer& context = memory.queries;
    const float_buffer& update = memory.keys;
    run_attention(context);
    layers.attention_output.run("attention output", between(context, update));
    add_to_state(update, layers.attention_norm);

    layers.expand.run("expand, GELU", between(memory.state, memory.inner));
    layers.contract.run("contract", between(memory.inner, update));
    add_to_state(update, layers.output_norm);
  }

  void run_attention(const float_buffer& context) {
    const std::size_t head_features = model_.features / model_.heads;
    const std::size_t by_head[] = {sentences_, tokens_, model_.heads, head_features};
    const auto attention = memory_->attention.view({sentences_, model_.heads, tokens_, tokens_});
    const auto attention_rows = memory_->attention.view({sentences_, model_.heads * tokens_, tokens_});
    launch<attention_scores>(owner_, "attention scores", "queries"_a = memory_->queries.view(by_head),
                             "keys"_a = memory_->keys.view(by_head), "y"_a = attention);
    launch<masked_softmax>(owner_, "softmax", "x"_a = attention_rows, "lengths"_a = lengths(),
                           "scale"_a = 1 / std::sqrt(static_cast<float>(head_features)),
                           "y"_a = attention_rows);
    launch<attend>(owner_, "attend", "attention"_a = attention, "values"_a = memory_->values.view(by_head),
                   "y"_a = context.view(by_head));
  }

  void add_to_state(const float_buffer& update, const norm_buffers<Backend>& norm) {
    const std::size_t shape[] = {sentences_ * tokens_, model_.features};
    launch<add_and_norm>(
        owner_, "add and norm", "x"_a = update.view(shape), "residual"_a = memory_->state.view(shape),
        "gain"_a = norm.gain.view({model_.features}), "bias"_a = norm.bias.view({model_.features}),
        "eps"_a = model_.eps, "y"_a = memory_->state.view(shape));
  }

  Backend& owner_;
  const bert_model& model_;
  buffer<Backend, const float> words_;
  buffer<Backend, const float> positions_;
  buffer<Backend, const float> segments_;
  norm_buffers<Backend> embedding_norm_;
  std::vector<block<Backend, Dense>> blocks_;
  std::optional<workspace<Backend>> memory_;
  std::size_t sentences_ = 0;
  std::size_t tokens_ = 0;
};

template <class Backend>
using float_encoder = bert_encoder<Backend, float_dense>;
template <class Backend>
using int8_encoder = bert_encoder<Backend, int8_dense>;

}  // namespace

std::unique_ptr<encoder> make_float_encoder(backend& chosen, const bert_model& model) {
  return make_for<float_encoder, encoder>(chosen, model);
}

std::unique_ptr<encoder> make_int8_encoder(backend& chosen, const bert_model& model,
                                           const token_batch& sample) {
  auto result = make_for<int8_encoder, encoder>(chosen, model);
  result->load(sample);
  result->encode();
  return result;
}

}  // namespace examples::embeddings
