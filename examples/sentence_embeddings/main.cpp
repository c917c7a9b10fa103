// Embeds sentences with a BERT model, and prints the most similar pairs. embed.py supplies the token ids.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <optional>

#include "common/command_line.hpp"
#include "sentence_embeddings/encoder.hpp"
#include "sentence_embeddings/json_file.hpp"
#include "sentence_embeddings/similarity.hpp"

namespace examples::embeddings {
namespace {

struct settings {
  backend_options backends = {.emitter = "kokkos", .device = {}, .cache = {}};
  std::filesystem::path tokens;
  std::filesystem::path model;
  std::filesystem::path reference;
  std::size_t batch = 32;
  std::size_t pairs = 5;
  bool int8 = false;
  bool half = false;

  const char* precision() const { return int8 ? "int8" : half ? "half" : "float"; }
};

struct sentence {
  std::string text;
  std::vector<std::int32_t> ids;
};

std::vector<sentence> read_sentences(const std::filesystem::path& path, const bert_model& model) {
  std::vector<sentence> sentences;
  read_json(path, [&](const nlohmann::json& entries) {
    for (const nlohmann::json& entry : entries) {
      const std::string subject = "the sentence of line " + entry.at("line").dump();
      const nlohmann::json& ids = entry.at("ids");
      if (ids.empty() || ids.size() > model.max_tokens) {
        throw file_error(path, subject + " must have 1 to " + std::to_string(model.max_tokens) + " tokens");
      }
      for (const nlohmann::json& id : ids) {
        if (id.is_number_unsigned() && id < model.vocabulary) continue;
        throw file_error(path, subject + " has the token " + id.dump() + ", which the model does not know");
      }
      sentences.push_back({entry.at("text"), ids});
    }
  });
  if (sentences.empty()) throw file_error(path, "has no sentences");
  return sentences;
}

// A row of `features` values for each sentence.
std::vector<float> embed(encoder& network, const std::vector<sentence>& sentences, std::size_t features,
                         std::size_t max_batch) {
  const auto length = [&](std::size_t number) { return sentences[number].ids.size(); };
  std::vector<std::size_t> order(sentences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), length);

  const progress_line progress;
  std::vector<float> embeddings(sentences.size() * features);
  for (std::size_t done = 0; done < order.size();) {
    progress.show(std::to_string(done) + " of " + std::to_string(order.size()) + " sentences");
    // A batch ends where the next sentence would be more than half padding.
    const std::size_t tokens = length(order[done]);
    token_batch batch;
    for (const std::size_t number : std::span(order).subspan(done)) {
      if (batch.lengths.size() == max_batch || 2 * length(number) < tokens) break;
      batch.lengths.push_back(static_cast<std::int32_t>(length(number)));
      std::ranges::copy(sentences[number].ids, std::back_inserter(batch.ids));
      batch.ids.resize(batch.lengths.size() * tokens);
    }
    network.load(batch);
    network.encode();
    const std::vector<float> rows = network.read_embeddings();
    for (std::size_t row = 0; row < batch.lengths.size(); ++row) {
      std::copy_n(&rows[row * features], features, &embeddings[order[done++] * features]);
    }
  }
  return embeddings;
}

// The reference vectors have length 1, so this also fails if ours do not.
void compare(const std::vector<float>& embeddings, const safetensors& reference, std::size_t features,
             bool int8) {
  const auto expected = reference.floats("embeddings", {embeddings.size() / features, features});
  double worst = 0;
  for (std::size_t start = 0; start < embeddings.size(); start += features) {
    const double distance = std::abs(1 - dot(&embeddings[start], &expected[start], features));
    if (std::isnan(distance) || distance > worst) worst = distance;
  }
  std::printf("The lowest cosine similarity with the reference is %.6f.\n", 1 - worst);
  if (!std::islessequal(worst, int8 ? 1e-2 : 1e-4)) {
    throw file_error(reference.path(),
                     std::string("a cosine similarity is below ") + (int8 ? "0.99" : "0.9999"));
  }
}

void print_closest_pairs(const std::vector<sentence>& sentences, const std::vector<float>& embeddings,
                         std::size_t features, std::size_t wanted) {
  if (sentences.size() == 1) std::puts("There is only one sentence, so there are no pairs.");
  for (const auto& [similarity, first, second] : closest_pairs(embeddings, features, wanted)) {
    std::printf("%6.3f  %s\n        %s\n", similarity, sentences[first].text.c_str(),
                sentences[second].text.c_str());
  }
}

void run(const settings& chosen) {
  const bert_model model(chosen.model);
  const std::vector<sentence> sentences = read_sentences(chosen.tokens, model);
  std::optional<safetensors> reference;
  if (!chosen.reference.empty()) reference.emplace(chosen.reference);
  // The start and end marks bring out the model's largest values, and are the same for every input.
  const token_batch empty_sentence = {{sentences[0].ids.front(), sentences[0].ids.back()}, {2}};

  for (const auto& each : open_backends(chosen.backends)) {
    const auto start = std::chrono::steady_clock::now();
    const auto network = chosen.int8   ? make_int8_encoder(*each, model, empty_sentence)
                         : chosen.half ? make_half_encoder(*each, model)
                                       : make_float_encoder(*each, model);
    const std::vector<float> embeddings = embed(*network, sentences, model.features, chosen.batch);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "%s  %s  %zu sentences in %.2f s, set-up included  %s\n", each->emitter().c_str(),
                 chosen.precision(), sentences.size(), taken.count(), each->device().c_str());
    if (!std::ranges::all_of(embeddings, [](float value) { return std::isfinite(value); })) {
      throw file_error(model.file.path(), "these weights give embeddings that are not finite");
    }
    if (reference) compare(embeddings, *reference, model.features, chosen.int8);
    print_closest_pairs(sentences, embeddings, model.features, chosen.pairs);
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace examples::embeddings

int main(int argc, char** argv) {
  examples::embeddings::settings chosen;
  CLI::App app("Embeds tokenized sentences, and prints the most similar pairs.", "sentence_embeddings");
  app.option_defaults()->always_capture_default();
  app.add_option("--tokens", chosen.tokens, "The token ids that embed.py made")
      ->type_name("FILE")
      ->default_str("")
      ->required();
  app.add_option("--model", chosen.model, "Folder with config.json and model.safetensors")
      ->type_name("FOLDER")
      ->default_str("")
      ->required();
  examples::add_backend_options(app, chosen.backends);
  app.add_flag("--int8", chosen.int8, "Run the dense layers on 8-bit integers");
  app.add_flag("--half", chosen.half, "Run in 16-bit floats, with --emitter opencl")->excludes("--int8");
  app.add_option("--batch", chosen.batch, "The most sentences in a launch")
      ->check(examples::positive_count());
  app.add_option("--pairs", chosen.pairs, "How many pairs to print")->check(examples::positive_count());
  app.add_option("--reference", chosen.reference, "Fail unless the embeddings match those in this file")
      ->type_name("FILE")
      ->default_str("");
  return examples::run_program(app, argc, argv, [&] { examples::embeddings::run(chosen); });
}
