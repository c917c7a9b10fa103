#include "sentence_embeddings/model.hpp"

#include <string>
#include <vector>

#include "sentence_embeddings/json_file.hpp"

namespace examples::embeddings {

bert_model::bert_model(const std::filesystem::path& folder) : file(folder / "model.safetensors") {
  const std::filesystem::path config_path = folder / "config.json";
  std::size_t segment_count = 0;
  read_json(config_path, [&](const nlohmann::json& config) {
    if (config.at("model_type") != "bert" || config.at("hidden_act") != "gelu" ||
        config.value("position_embedding_type", "absolute") != "absolute") {
      throw file_error(config_path, "only BERT models with GELU and absolute positions are supported");
    }
    const auto count = [&](const std::string& key) -> std::size_t {
      const nlohmann::json& value = config.at(key);
      if (!value.is_number_unsigned() || value == 0)
        throw file_error(config_path, key + " must be a positive integer");
      return value;
    };
    vocabulary = count("vocab_size");
    max_tokens = count("max_position_embeddings");
    features = count("hidden_size");
    inner_features = count("intermediate_size");
    heads = count("num_attention_heads");
    blocks = count("num_hidden_layers");
    segment_count = count("type_vocab_size");
    eps = config.at("layer_norm_eps");
  });
  if (features % heads != 0) throw file_error(config_path, "num_attention_heads must divide hidden_size");

  const auto add = [&](const std::string& name, const std::string& stored,
                       const std::vector<std::size_t>& shape) {
    tensors.borrow(name, shape, file.floats(stored, shape));
  };
  const auto dense = [&](const std::string& name, const std::string& stored, std::size_t outputs,
                         std::size_t inputs) {
    add(name + ".weights", stored + ".weight", {outputs, inputs});
    add(name + ".bias", stored + ".bias", {outputs});
  };
  const auto norm = [&](const std::string& name, const std::string& stored) {
    add(name + ".gain", stored + ".LayerNorm.weight", {features});
    add(name + ".bias", stored + ".LayerNorm.bias", {features});
  };
  add("embed.words", "embeddings.word_embeddings.weight", {vocabulary, features});
  add("embed.positions", "embeddings.position_embeddings.weight", {max_tokens, features});
  // Every token is in the first segment.
  tensors.borrow(
      "embed.segment", {features},
      file.floats("embeddings.token_type_embeddings.weight", {segment_count, features}).first(features));
  norm("embed", "embeddings");
  for (std::size_t number = 0; number < blocks; ++number) {
    const std::string block = std::to_string(number);
    const std::string stored = "encoder.layer." + block;
    for (const char* part : {".query", ".key", ".value"})
      dense(block + part, stored + ".attention.self" + part, features, features);
    dense(block + ".attention_output", stored + ".attention.output.dense", features, features);
    norm(block + ".attention_norm", stored + ".attention.output");
    dense(block + ".expand", stored + ".intermediate.dense", inner_features, features);
    dense(block + ".contract", stored + ".output.dense", features, inner_features);
    norm(block + ".output_norm", stored + ".output");
  }
}

}  // namespace examples::embeddings
