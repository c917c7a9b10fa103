// Lamina's side of the language model benchmark, driven by language.py.
// usage: bench_language cpu|gpu MODEL TOKEN...
// MODEL is a GGUF file, or "random:N" for random weights of GGUF's type N in the shape of SmolLM2-135M. It
// prints the device, and then answers each line that it reads with a number:
//   prompt        the seconds to read the tokens
//   generate N    the seconds to generate N tokens greedily
//   sample K P    the seconds to draw one token by top-k and top-p, over several places in the tokens
//   perplexity    of the tokens
//   memory        the most bytes that it has had, less those of mapped files and of its cache
// When its input ends, it prints the seconds of each step of a prompt, and of a generated token.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include <random>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "language_model/transformer.hpp"

namespace {

using namespace examples;
using namespace examples::language;

class random_model : public llama_model {
 public:
  explicit random_model(gguf_type type)
      : llama_model{49152, 576, 1536, 9, 3, 64, 8192, 1e-5F, 1e5F, std::vector(32, 1.0F), {}, {}, {}, {}} {
    const gguf_block block = *std::ranges::find(gguf_blocks, type, &gguf_block::type);
    // With these bits, a 16-bit float at any place is small.
    std::minstd_rand generator;
    bytes_.resize(vocabulary * width / block.values * block.bytes);
    for (char& each : bytes_) each = static_cast<char>((generator() & 0x8F) | 0x10);
    const auto matrix = [&](std::size_t rows, std::size_t columns) {
      return gguf_tensor{type,
                         {rows, columns},
                         std::string_view(bytes_).substr(0, rows * columns / block.values * block.bytes)};
    };
    embedding = output = matrix(vocabulary, width);
    output_gain = gain_;
    const gguf_tensor square = matrix(width, width), shared = matrix(shared_heads * head_size, width),
                      wide = matrix(hidden_width, width);
    layers.assign(
        30, {gain_, gain_, {square, shared, shared}, {square}, {wide, wide}, {matrix(width, hidden_width)}});
  }

 private:
  std::string bytes_;
  std::vector<float> gain_ = std::vector(width, 1.0F);
};

template <class Work>
double seconds_of(backend& device, const Work& work) {
  device.wait();
  const auto start = std::chrono::steady_clock::now();
  work();
  device.wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  double kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

void serve(backend& device, const llama_model& model, std::span<const std::int32_t> tokens) {
  const auto network = make_transformer(device, model, tokens.size());
  const auto generate = [&](std::size_t count) {
    network->forget();
    for (std::int32_t token = tokens[0]; count-- > 0; token = network->sample({}, 0))
      network->read({&token, 1});
  };
  std::cout << device.device() << std::endl;
  for (std::string order; std::cin >> order;) {
    double answer = 0;
    network->forget();
    if (order == "prompt") answer = seconds_of(device, [&] { network->read(tokens); });
    if (std::size_t count = 0; order == "generate" && std::cin >> count)
      answer = seconds_of(device, [&] { generate(count); });
    if (sampling rule{.temperature = 0.8F}; order == "sample" && std::cin >> rule.top_k >> rule.top_p) {
      constexpr int places = 64;
      for (const std::int32_t& token : tokens.first(places)) {
        network->read({&token, 1});
        answer += seconds_of(device, [&] { network->sample(rule, 0.5F); }) / places;
      }
    }
    if (order == "perplexity") answer = network->perplexity(tokens);
    if (order == "memory") {
      const std::size_t cached =
          2 * model.layers.size() * model.shared_heads * tokens.size() * model.head_size;
      answer =
          status_bytes("VmHWM:") - status_bytes("RssFile:") - static_cast<double>(cached * sizeof(float));
    }
    std::cout << answer << std::endl;
  }

  constexpr int generated = 64;
  device.start_profile();
  network->forget();
  network->read(tokens);
  const auto of_prompt = device.seconds_by_step();
  generate(generated);
  for (const auto& [step, seconds] : of_prompt)
    std::cout << seconds << ' ' << (device.seconds_by_step().at(step) - seconds) / generated << ' ' << step
              << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 3) {
    std::cerr << "bench_language is run by scripts/bench models\n";
    return 2;
  }
  std::vector<std::int32_t> tokens;
  for (const std::string& each : std::span(arguments).subspan(2)) tokens.push_back(std::stoi(each));
  const bool on_gpu = arguments[0] == "gpu";
  const auto backends =
      open_backends({.emitter = on_gpu ? "opencl" : "kokkos", .device = on_gpu ? "gpu" : "", .cache = {}});
  if (const std::string prefix = "random:"; arguments[1].starts_with(prefix)) {
    serve(*backends.front(),
          random_model(static_cast<gguf_type>(std::stoi(arguments[1].substr(prefix.size())))), tokens);
    return 0;
  }
  const mapped_file mapped(arguments[1]);
  serve(*backends.front(), read_llama(gguf(arguments[1], mapped.content())), tokens);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_language: " << error.what() << '\n';
  return 1;
}
