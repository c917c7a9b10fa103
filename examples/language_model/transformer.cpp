#include "language_model/transformer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "language_model/layers.hpp"
#include "language_model/matrices.hpp"

namespace examples::language {
namespace {

using namespace lamina::literals;

// A prompt is read so many tokens at a time.
constexpr std::size_t batch = 256;

template <class Backend>
class llama final : public transformer {
 public:
  llama(Backend& owner, const llama_model& model, std::size_t room)
      : owner_(owner),
        model_(model),
        room_(room),
        embed_(make_embedder(owner, model.embedding)),
        output_gain_(owner, model.output_gain),
        output_(owner, {model.output}) {
    const std::size_t cached = model.shared_heads * room * model.head_size;
    for (const llama_layer& each : model.layers) {
      layers_.push_back({{owner, each.attention_gain},
                         {owner, each.feed_forward_gain},
                         {owner, each.queries_keys_values},
                         {owner, each.attention_output},
                         {owner, each.gate_and_up},
                         {owner, each.down},
                         {owner, cached},
                         {owner, cached}});
    }
    const buffer<Backend, const float> slowdowns(owner, std::span(model.rope_slowdowns));
    launch<tabulate_turns>(owner, "positions", "base"_a = model.rope_base,
                           "slowdowns"_a = slowdowns.view({model.head_size / 2}), turns());
  }

  void forget() override { length_ = 0; }

  void read(std::span<const std::int32_t> tokens) override {
    std::size_t count = 0;
    for (; !tokens.empty(); tokens = tokens.subspan(count)) {
      count = std::min(tokens.size(), batch);
      read_batch(tokens.first(count));
    }
    normalize(output_gain_, 1, count - 1);
    output_(inputs_, 1, logits_);
  }

  std::int32_t sample(const sampling& rule, float share) override {
    const auto tensors =
        lm::bundle("logits"_a = logits_.view({model_.vocabulary}), "choice"_a = ids_.view({1}));
    if (rule.temperature == 0) {
      launch<pick_likeliest>(owner_, "sampling", tensors);
      return download<std::int32_t>(ids_, 1)[0];
    }
    // Sorting all tokens would take as long as the model does, and the likeliest few are nearly always
    // enough.
    for (std::size_t count = rule.top_k != 0 ? rule.top_k : 32;; count *= 8) {
      launch<draw>(owner_, "sampling", tensors, "count"_a = std::min(count, model_.vocabulary),
                   "among_all"_a = rule.top_k == 0 ? 1 : 0, "temperature"_a = rule.temperature,
                   "top_p"_a = rule.top_p, "share"_a = share);
      if (const std::int32_t token = download<std::int32_t>(ids_, 1)[0]; token >= 0) return token;
    }
  }

  double perplexity(std::span<const std::int32_t> tokens) override {
    constexpr std::size_t together = 64;
    const floats all_logits(owner_, together * model_.vocabulary), surprises(owner_, together);
    double total = 0;
    for (std::size_t first = 0; first + 1 < tokens.size(); first += together) {
      const std::size_t count = std::min(together, tokens.size() - 1 - first);
      read_batch(tokens.subspan(first, count));
      normalize(output_gain_, count);
      output_(inputs_, count, all_logits);
      ids_.write(tokens.subspan(first + 1, count));
      launch<surprise>(owner_, "scoring", "x"_a = all_logits.view({count, model_.vocabulary}),
                       "ids"_a = ids_.view({count}), "y"_a = surprises.view({count}));
      for (const float each : download<float>(surprises, count)) total += each;
    }
    return std::exp(total / static_cast<double>(tokens.size() - 1));
  }

 private:
  using floats = buffer<Backend, float>;

  struct layer {
    buffer<Backend, const float> attention_gain, feed_forward_gain;
    projection<Backend> queries_keys_values, attention_output, gate_and_up, down;
    floats keys, values;
  };

  auto turns() const {
    return lm::bundle("cosines"_a = cosines_.view({room_, model_.head_size}),
                      "sines"_a = sines_.view({room_, model_.head_size}));
  }

  // Each step leaves what it adds to the state in `change_`, and the next norm adds it.
  void read_batch(std::span<const std::int32_t> tokens) {
    const std::size_t count = tokens.size(), hidden = model_.hidden_width;
    ids_.write(tokens);
    embed_(ids_, count, state_, change_);
    for (const layer& each : layers_) {
      normalize(each.attention_gain, count);
      each.queries_keys_values(inputs_, count, projected_);
      attend_to_cache(each, count);
      each.attention_output(inputs_, count, change_);
      normalize(each.feed_forward_gain, count);
      each.gate_and_up(inputs_, count, projected_);
      launch<gate>(owner_, "gates", "x"_a = projected_.view({count, hidden}, {2 * hidden, 1}, 0),
                   "up"_a = projected_.view({count, hidden}, {2 * hidden, 1}, hidden),
                   "y"_a = inputs_.values.view({count, hidden}));
      each.down(inputs_, count, change_);
    }
    length_ += count;
  }

  void normalize(const buffer<Backend, const float>& gain, std::size_t count, std::size_t first = 0) {
    const std::size_t width = model_.width;
    const auto rows = state_.view({count, width}, first * width);
    launch<add_and_norm>(owner_, "norms", "state"_a = rows, "new_state"_a = rows,
                         "x"_a = change_.view({count, width}, first * width), "gain"_a = gain.view({width}),
                         "epsilon"_a = model_.epsilon, "y"_a = inputs_.values.view({count, width}));
  }

  void attend_to_cache(const layer& own, std::size_t count) {
    const std::size_t size = model_.head_size, heads = model_.heads, shared = model_.shared_heads;
    const auto part = [&](std::size_t first_head, std::size_t its_heads) {
      return projected_.view({count, its_heads, size}, {(heads + 2 * shared) * size, size, 1},
                             first_head * size);
    };
    const auto filled = [&](const floats& cache) {
      return cache.view({shared, length_ + count, size}, {room_ * size, size, 1}, 0);
    };
    const auto common = lm::bundle(turns(), "start"_a = length_, "cached_keys"_a = filled(own.keys),
                                   "cached_values"_a = filled(own.values));
    launch<append_to_cache>(owner_, "cache", common, "keys"_a = part(heads, shared),
                            "values"_a = part(heads + shared, shared));
    launch<attend>(owner_, "attention", common, "queries"_a = part(0, heads),
                   "y"_a = inputs_.values.view({count, heads, size}));
  }

  Backend& owner_;
  const llama_model& model_;
  std::size_t room_;
  std::size_t length_ = 0;
  embedder<Backend> embed_;
  buffer<Backend, const float> output_gain_;
  projection<Backend> output_;
  std::vector<layer> layers_;

  std::size_t rows_ = std::min(room_, batch);
  std::size_t query_width_ = model_.heads * model_.head_size;
  std::size_t input_size_ = rows_ * std::max({model_.width, model_.hidden_width, query_width_});
  buffer<Backend, std::int32_t> ids_{owner_, rows_};
  floats cosines_{owner_, room_* model_.head_size}, sines_{owner_, room_* model_.head_size};
  floats state_{owner_, rows_* model_.width}, change_{owner_, rows_* model_.width};
  floats projected_{owner_, rows_* std::max(2 * model_.hidden_width, 3 * query_width_)},
      logits_{owner_, model_.vocabulary};
  activations<Backend> inputs_{
      {owner_, input_size_}, {owner_, input_size_}, {owner_, input_size_ / block_size + 1}};
};

}  // namespace

std::unique_ptr<transformer> make_transformer(backend& chosen, const llama_model& model, std::size_t room) {
  return make_for<llama, transformer>(chosen, model, room);
}

}  // namespace examples::language
