#include "sentence_embeddings/encoder.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>

#include "sentence_embeddings/dense_layers.hpp"
#include "sentence_embeddings/layers.hpp"

namespace examples::embeddings {
namespace {

constexpr lm::layers::normalize_options no_scale = {.scale = lm::layers::scale_table::none};
constexpr auto unit_length = lm::layers::normalize<float, 2, 1, lm::identity, no_scale>;

// The memory for one batch.
template <class Backend, class T>
struct workspace {
  Backend& owner;
  const bert_model& model;
  std::size_t sentences;
  std::size_t tokens;
  std::size_t rows = sentences * tokens;

  buffer<Backend, std::int32_t> ids{owner, rows};
  buffer<Backend, std::int32_t> lengths{owner, sentences};
  buffer<Backend, T> state{owner, rows* model.features};
  buffer<Backend, T> queries{owner, rows* model.features};
  buffer<Backend, T> keys{owner, rows* model.features};
  buffer<Backend, T> values{owner, rows* model.features};
  buffer<Backend, T> context{owner, rows* model.features};
  buffer<Backend, T> inner{owner, rows* model.inner_features};
  quantized_rows<Backend> room{{owner, rows* std::max(model.features, model.inner_features)}, {owner, rows}};
  buffer<Backend, float> embeddings{owner, sentences* model.features};
};

template <class Backend, class T>
using norm_layer = trained_layer<Backend, add_and_norm<T>, "residual"_a>;

template <class Backend, class T, template <class, auto> class Dense>
struct block {
  Backend& owner;
  const named_tensors& tensors;
  std::string name;

  Dense<Backend, lm::identity> query{owner, tensors, name + ".query", "query, key, value"};
  Dense<Backend, lm::identity> key{owner, tensors, name + ".key", "query, key, value"};
  Dense<Backend, lm::identity> value{owner, tensors, name + ".value", "query, key, value"};
  Dense<Backend, lm::identity> attention_output{owner, tensors, name + ".attention_output",
                                                "attention output"};
  norm_layer<Backend, T> attention_norm{owner, tensors, name + ".attention_norm", "add and norm"};
  Dense<Backend, lm::gelu> expand{owner, tensors, name + ".expand", "expand, GELU"};
  Dense<Backend, lm::identity> contract{owner, tensors, name + ".contract", "contract"};
  norm_layer<Backend, T> output_norm{owner, tensors, name + ".output_norm", "add and norm"};
};

template <class Backend, class T, template <class, auto> class Dense>
class bert_encoder final : public encoder {
 public:
  bert_encoder(Backend& owner, const bert_model& model)
      : owner_(owner),
        model_(model),
        positions_(owner, model.tensors.find<float>("embed.positions").values),
        embed_(owner, model.tensors, "embed") {
    for (std::size_t number = 0; number < model.blocks; ++number)
      blocks_.push_back({owner, model.tensors, std::to_string(number)});
  }

  void load(const token_batch& batch) override {
    sentences_ = batch.lengths.size();
    tokens_ = batch.ids.size() / sentences_;
    if (!memory_ || sentences_ > memory_->sentences || tokens_ > memory_->tokens) {
      memory_.emplace(workspace<Backend, T>{owner_, model_, sentences_, tokens_});
    }
    memory_->ids.write(batch.ids);
    memory_->lengths.write(batch.lengths);
  }

  void encode() override {
    const std::size_t features = model_.features;
    const auto state = memory_->state.view({sentences_, tokens_, features});
    embed_("ids"_a = memory_->ids.view({sentences_, tokens_}),
           "positions"_a = positions_.view({tokens_, features}), "eps"_a = model_.eps, "y"_a = state);

    for (auto& each : blocks_) run_block(each);

    const auto embeddings = memory_->embeddings.view({sentences_, features});
    launch<mean_pool<T>>(owner_, "pool", "x"_a = state, "lengths"_a = lengths(), "y"_a = embeddings);
    launch<unit_length>(owner_, "normalize", "x"_a = embeddings, "y"_a = embeddings);
  }

  std::vector<float> read_embeddings() const override {
    return download<float>(memory_->embeddings, sentences_ * model_.features);
  }

 private:
  auto lengths() const { return memory_->lengths.view({sentences_}); }

  void run_block(block<Backend, T, Dense>& layers) {
    const workspace<Backend, T>& memory = *memory_;
    const std::size_t shape[] = {sentences_ * tokens_, model_.features};
    const auto state = memory.state.view(shape);
    layers.query.run(state, memory.queries.view(shape), memory.room);
    layers.key.run(state, memory.keys.view(shape), memory.room);
    layers.value.run(state, memory.values.view(shape), memory.room);

    // The keys are spent after the attention, so their memory is used again.
    const auto update = memory.keys.view(shape);
    const auto into_state =
        lm::bundle("x"_a = update, "residual"_a = state, "eps"_a = model_.eps, "y"_a = state);
    run_attention();
    layers.attention_output.run(memory.context.view(shape), update, memory.room);
    layers.attention_norm(into_state);

    const auto inner = memory.inner.view({sentences_ * tokens_, model_.inner_features});
    layers.expand.run(state, inner, memory.room);
    layers.contract.run(inner, update, memory.room);
    layers.output_norm(into_state);
  }

  void run_attention() {
    const std::size_t head_features = model_.features / model_.heads;
    const std::size_t by_head[] = {sentences_, tokens_, model_.heads, head_features};
    launch<attend<T>>(owner_, "attention", "queries"_a = memory_->queries.view(by_head),
                      "keys"_a = memory_->keys.view(by_head), "values"_a = memory_->values.view(by_head),
                      "lengths"_a = lengths(), "y"_a = memory_->context.view(by_head));
  }

  Backend& owner_;
  const bert_model& model_;
  buffer<Backend, const float> positions_;  // A batch takes as many as it has tokens.
  trained_layer<Backend, embed_tokens<T>, "ids"_a, "positions"_a> embed_;
  std::vector<block<Backend, T, Dense>> blocks_;
  std::optional<workspace<Backend, T>> memory_;
  std::size_t sentences_ = 0;
  std::size_t tokens_ = 0;
};

template <class Backend>
using float_encoder = bert_encoder<Backend, float, float_dense>;
template <class Backend>
using int8_encoder = bert_encoder<Backend, float, int8_dense>;

}  // namespace

std::unique_ptr<encoder> make_float_encoder(backend& chosen, const bert_model& model) {
  return make_for<float_encoder, encoder>(chosen, model);
}

std::unique_ptr<encoder> make_half_encoder(backend& chosen, const bert_model& model) {
  auto* const device = dynamic_cast<opencl_backend*>(&chosen);
  if (device == nullptr) throw std::runtime_error("half is for GPUs, and needs --emitter opencl");
  return std::make_unique<bert_encoder<opencl_backend, lm::half, half_dense>>(*device, model);
}

std::unique_ptr<encoder> make_int8_encoder(backend& chosen, const bert_model& model,
                                           const token_batch& sample) {
  auto result = make_for<int8_encoder, encoder>(chosen, model);
  result->load(sample);
  result->encode();
  return result;
}

}  // namespace examples::embeddings
