#include "sentence_embeddings/model.hpp"

#include <string>

#include "sentence_embeddings/json_file.hpp"

namespace examples::embeddings {

bert_model::bert_model(const std::filesystem::path& folder) : file(folder / "model.safetensors") {
  const std::filesystem::path config_path = folder / "config.json";
  std::size_t block_count = 0;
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
    block_count = count("num_hidden_layers");
    segment_count = count("type_vocab_size");
    eps = config.at("layer_norm_eps");
  });
  if (features % heads != 0) throw file_error(config_path, "num_attention_heads must divide hidden_size");

  const auto dense = [&](const std::string& name, std::size_t outputs, std::size_t inputs) {
    return dense_parameters{outputs, inputs, file.floats(name + ".weight", {outputs, inputs}),
                            file.floats(name + ".bias", {outputs})};
  };
  const auto norm = [&](const std::string& name) {
    return norm_parameters{file.floats(name + ".LayerNorm.weight", {features}),
                           file.floats(name + ".LayerNorm.bias", {features})};
  };
  words = file.floats("embeddings.word_embeddings.weight", {vocabulary, features});
  positions = file.floats("embeddings.position_embeddings.weight", {max_tokens, features});
  segments = file.floats("embeddings.token_type_embeddings.weight", {segment_count, features});
  embedding_norm = norm("embeddings");
  for (std::size_t number = 0; number < block_count; ++number) {
    const std::string block = "encoder.layer." + std::to_string(number);
    blocks.push_back({.query = dense(block + ".attention.self.query", features, features),
                      .key = dense(block + ".attention.self.key", features, features),
                      .value = dense(block + ".attention.self.value", features, features),
                      .attention_output = dense(block + ".attention.output.dense", features, features),
                      .attention_norm = norm(block + ".attention.output"),
                      .expand = dense(block + ".intermediate.dense", inner_features, features),
                      .contract = dense(block + ".output.dense", features, inner_features),
                      .output_norm = norm(block + ".output")});
  }
}

}  // namespace examples::embeddings
