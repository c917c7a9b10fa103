// Continues a list of tokens, and prints each new one as it comes. generate.py turns text into tokens and
// back.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>

#include "common/command_line.hpp"
#include "common/files.hpp"
#include "language_model/transformer.hpp"

namespace {

using namespace examples;
using namespace examples::language;

struct options {
  std::filesystem::path model, prompt;
  backend_options backend{.emitter = "kokkos", .device = {}, .cache = {}};
  sampling rule{.temperature = 0, .top_k = 40, .top_p = 0.95F};
  std::size_t length = 256;
  std::uint32_t seed = 0;
  std::vector<std::int32_t> stops;
  bool describes = false, scores = false;
};

void describe_vocabulary(const gguf& file) {
  nlohmann::json all;
  for (const std::string key : {"ggml.model", "ggml.pre", "ggml.tokens", "ggml.merges", "chat_template"})
    all[key] = file.texts("tokenizer." + key);
  for (const std::string key : {"ggml.token_type", "ggml.add_bos_token", "ggml.bos_token_id",
                                "ggml.eos_token_id", "ggml.eot_token_id"})
    all[key] = file.numbers("tokenizer." + key);
  std::cout << all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
}

std::vector<std::int32_t> read_prompt(const options& chosen, const llama_model& model) {
  std::ifstream file(chosen.prompt);
  std::vector<std::int32_t> tokens(std::istream_iterator<std::int32_t>{file}, {});
  const auto is_unknown = [&](std::int32_t token) {
    return token < 0 || std::cmp_greater_equal(token, model.vocabulary);
  };
  if (!file.eof() || std::ranges::any_of(tokens, is_unknown))
    throw file_error(chosen.prompt, "is not a list of the model's tokens");
  if (tokens.size() < (chosen.scores ? 2 : 1))
    throw std::runtime_error(chosen.scores ? "a perplexity takes at least two tokens"
                                           : "the prompt is empty");
  if (tokens.size() > model.context)
    throw std::runtime_error("the prompt has " + std::to_string(tokens.size()) +
                             " tokens, but the model's context holds " + std::to_string(model.context));
  return tokens;
}

// The seconds since the last call.
double lap() {
  static auto last = std::chrono::steady_clock::now();
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now - std::exchange(last, now)).count();
}

void generate(backend& device, transformer& network, const options& chosen,
              std::span<const std::int32_t> prompt, std::size_t length) {
  std::mt19937 random(chosen.seed);
  const auto next = [&] { return network.sample(chosen.rule, static_cast<float>(random() >> 8) * 0x1p-24F); };
  // OpenCL builds each program when it is first needed, which should not be timed.
  if (device.emitter() == "opencl") {
    network.read(prompt);
    if (length > 1) network.read(prompt.first(1));
    network.sample(chosen.rule, 0);
    network.forget();
  }
  lap();
  network.read(prompt);
  std::int32_t token = next();
  const double reading = lap();
  std::size_t steps = 0;
  for (; std::ranges::count(chosen.stops, token) == 0; ++steps) {
    std::cout << token << std::endl;
    if (steps + 1 == length) break;
    network.read({&token, 1});
    token = next();
  }
  const double writing = lap();
  std::cout << std::fixed << std::setprecision(0) << device.device() << ": read " << prompt.size()
            << " tokens at " << static_cast<double>(prompt.size()) / reading << " a second";
  if (steps > 0) std::cout << ", and generated at " << static_cast<double>(steps) / writing << " a second";
  std::cout << (steps + 1 == length && length < chosen.length ? "; the context is full\n" : "\n");
}

void run(const options& chosen) {
  const mapped_file mapped(chosen.model);
  const gguf file(chosen.model, mapped.content());
  const llama_model model = read_llama(file);
  if (chosen.describes) return describe_vocabulary(file);
  const std::vector<std::int32_t> prompt = read_prompt(chosen, model);
  // The last token that is generated is never read.
  const std::size_t length = chosen.scores ? 1 : std::min(chosen.length, model.context - prompt.size() + 1);
  for (const auto& device : open_backends(chosen.backend)) {
    const auto network = make_transformer(*device, model, prompt.size() + length - 1);
    if (chosen.scores) {
      std::cout << device->device() << ": perplexity " << network->perplexity(prompt) << '\n';
    } else {
      generate(*device, *network, chosen, prompt, length);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  options chosen;
  CLI::App app("Generates tokens with a Llama model. scripts/generate runs it on text.", "generate");
  app.option_defaults()->always_capture_default();
  app.add_option("--model", chosen.model, "A GGUF file")->required();
  app.add_option("--tokens", chosen.prompt, "A file with the numbers of the prompt's tokens");
  app.add_option("--stop", chosen.stops, "The tokens that end the text");
  app.add_option("--length", chosen.length, "The most tokens to generate")->check(positive_count());
  app.add_option("--temperature", chosen.rule.temperature, "0 always takes the likeliest token")
      ->check(CLI::Range(0.0, 1000.0));
  app.add_option("--top-k", chosen.rule.top_k, "Draw from so many of the likeliest tokens; 0 for all")
      ->check(CLI::Range(0, 1'000'000'000));
  app.add_option("--top-p", chosen.rule.top_p, "And from as few of them as have this share")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--seed", chosen.seed, "Of the draws");
  app.add_flag("--perplexity", chosen.scores, "Only print how well the model predicts the prompt");
  app.add_flag("--describe", chosen.describes, "Only print the model's vocabulary, as JSON");
  add_backend_options(app, chosen.backend);
  return run_program(app, argc, argv, [&] { run(chosen); });
}
