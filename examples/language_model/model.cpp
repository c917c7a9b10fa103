#include "language_model/model.hpp"

#include <cmath>
#include <set>
#include <string>

#include "common/files.hpp"

namespace examples::language {
namespace {

class model_reader {
 public:
  explicit model_reader(const gguf& file) : file_(file) {}

  [[noreturn]] void refuse(const std::string& cause) const { throw file_error(file_.path(), cause); }

  // The key is required if `usual` is 0.
  double positive(const std::string& key, double usual = 0) const {
    const std::vector<double> given = file_.numbers("llama." + key);
    if (given.empty() && usual != 0) return usual;
    if (given.size() != 1 || !(given[0] > 0 && given[0] < 0x1p31))
      refuse("llama." + key + " is missing, or no positive number");
    return given[0];
  }

  std::size_t count(const std::string& key, std::size_t usual = 0) const {
    return static_cast<std::size_t>(std::ceil(positive(key, static_cast<double>(usual))));
  }

  bool has(const std::string& name) const { return file_.tensors().contains(name + ".weight"); }

  // An extent of 0 stands for any other.
  gguf_tensor tensor(const std::string& name, std::vector<std::size_t> shape) {
    if (!has(name)) refuse("has no tensor " + name + ".weight");
    const gguf_tensor& found = file_.tensors().at(*used_.insert(name + ".weight").first);
    if (shape[0] == 0 && found.shape[0] < 1U << 31) shape[0] = found.shape[0];
    if (found.shape != shape || shape[0] == 0)
      refuse(name + ".weight has the shape " + describe_shape(found.shape) + ", and should have " +
             describe_shape(shape));
    return found;
  }

  std::span<const float> floats(const std::string& name, std::size_t size) {
    const gguf_tensor found = tensor(name, {size});
    if (found.type != gguf_type::f32) refuse(name + ".weight should be F32");
    return {reinterpret_cast<const float*>(found.bytes.data()), size};
  }

  // Such as biases, without which the text would be nonsense.
  void refuse_unused_tensors() const {
    for (const auto& [name, unused] : file_.tensors()) {
      if (!used_.contains(name))
        refuse("has the tensor " + std::string(name) + ", which a plain Llama model lacks");
    }
  }

 private:
  const gguf& file_;
  std::set<std::string, std::less<>> used_;
};

llama_layer read_layer(model_reader& reader, const llama_model& model, std::size_t number) {
  const std::string prefix = "blk." + std::to_string(number) + ".";
  const std::size_t queries = model.heads * model.head_size, keys = model.shared_heads * model.head_size;
  const auto from_state = [&](const char* name, std::size_t rows) {
    return reader.tensor(prefix + name, {rows, model.width});
  };
  return {reader.floats(prefix + "attn_norm", model.width),
          reader.floats(prefix + "ffn_norm", model.width),
          {from_state("attn_q", queries), from_state("attn_k", keys), from_state("attn_v", keys)},
          {reader.tensor(prefix + "attn_output", {model.width, queries})},
          {from_state("ffn_gate", model.hidden_width), from_state("ffn_up", model.hidden_width)},
          {reader.tensor(prefix + "ffn_down", {model.width, model.hidden_width})}};
}

}  // namespace

llama_model read_llama(const gguf& file) {
  model_reader reader(file);
  const std::vector<std::string_view> architecture = file.texts("general.architecture");
  if (architecture.size() != 1) reader.refuse("does not name its architecture");
  if (architecture[0] != "llama")
    reader.refuse("has the architecture \"" + std::string(architecture[0]) +
                  "\", and this program runs only \"llama\"");
  for (const std::string_view scaling : file.texts("llama.rope.scaling.type")) {
    if (scaling != "none")
      reader.refuse("scales its positions by \"" + std::string(scaling) + "\", which this program cannot");
  }

  llama_model model{};
  model.width = reader.count("embedding_length");
  model.hidden_width = reader.count("feed_forward_length");
  model.context = reader.count("context_length");
  model.heads = reader.count("attention.head_count");
  model.shared_heads = reader.count("attention.head_count_kv", model.heads);
  model.head_size = reader.count("attention.key_length", model.width / model.heads);
  model.epsilon = static_cast<float>(reader.positive("attention.layer_norm_rms_epsilon"));
  model.rope_base = static_cast<float>(reader.positive("rope.freq_base", 10000));
  if (model.heads % model.shared_heads != 0) reader.refuse("its heads are no multiple of those of its keys");
  if (model.head_size % 2 != 0 || reader.count("rope.dimension_count", model.head_size) != model.head_size)
    reader.refuse("it rotates only a part of each head, which this program cannot");

  model.embedding = reader.tensor("token_embd", {0, model.width});
  model.vocabulary = model.embedding.shape[0];
  model.output = reader.has("output") ? reader.tensor("output", model.embedding.shape) : model.embedding;
  model.output_gain = reader.floats("output_norm", model.width);
  for (std::size_t number = 0; number < reader.count("block_count"); ++number)
    model.layers.push_back(read_layer(reader, model, number));
  model.rope_slowdowns.assign(model.head_size / 2, 1);
  if (reader.has("rope_freqs")) {
    const std::span<const float> given = reader.floats("rope_freqs", model.head_size / 2);
    model.rope_slowdowns.assign(given.begin(), given.end());
  }
  reader.refuse_unused_tensors();
  return model;
}

}  // namespace examples::language
