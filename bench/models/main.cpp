// Lamina's side of the end-to-end benchmark, driven by run.py.
// usage: bench_models cpu|gpu lenet|training|minilm float|half|int8 MODEL INPUT OUTPUT
// It writes the network's results to OUTPUT and prints the device. Then, for each count that it reads, it
// prints the seconds a run takes over that many runs. When its input ends it prints each step's seconds.

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "common/safetensors.hpp"
#include "lenet/classifier.hpp"
#include "lenet/parameters.hpp"
#include "lenet/trainer.hpp"
#include "sentence_embeddings/encoder.hpp"

namespace {

using namespace examples;

struct job {
  std::string precision;
  std::string model;
  safetensors input;
  std::string output;
};

void serve(backend& chosen, const job& given, const std::function<void()>& run,
           const std::function<std::vector<float>()>& read) {
  run();
  const std::vector<float> results = read();
  write_file(given.output, {reinterpret_cast<const char*>(results.data()), results.size() * sizeof(float)});
  std::cout << chosen.device() << std::endl;

  int last_runs = 1;
  for (int runs = 0; std::cin >> runs; last_runs = runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int each = 0; each < runs; ++each) run();
    chosen.wait();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs
              << std::endl;
  }

  chosen.start_profile();
  for (int each = 0; each < last_runs; ++each) run();
  for (const auto& [step, seconds] : chosen.seconds_by_step())
    std::cout << seconds / last_runs << ' ' << step << '\n';
}

void serve_lenet(backend& chosen, const job& given) {
  const std::size_t count = given.input.shape("input", 2).front();
  const auto pixels = given.input.integers("input", {count, lenet::image_pixels});
  const lenet::image_set images{{pixels.begin(), pixels.end()}};
  const named_tensors parameters = lenet::read_parameters(given.model);
  const auto network = given.precision == "int8"
                           ? make_int8_classifier(chosen, parameters, images, count, images)
                           : make_float_classifier(chosen, parameters, images, count);
  serve(
      chosen, given, [&] { network->classify(0, count); },
      [&] { return network->read_scores().probabilities; });
}

// A run is an epoch, and the results are its losses.
void serve_training(backend& chosen, const job& given) {
  const std::vector<std::size_t>& shape = given.input.shape("labels", 2);
  const std::size_t steps = shape[0], batch = shape[1];
  const auto labels = given.input.integers("labels", shape);
  const auto pixels = given.input.integers("input", {labels.size(), lenet::image_pixels});
  const float learning_rate = given.input.floats("learning_rate", {}).front();
  const lenet::labelled_images batches{{{pixels.begin(), pixels.end()}}, {labels.begin(), labels.end()}};
  const auto network = make_trainer(chosen, lenet::read_parameters(given.model), batches, batch);
  std::vector<std::int32_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  const auto run_epoch = [&] {
    network->start_epoch(order);
    for (std::size_t step = 0; step < steps; ++step) network->step(learning_rate);
  };
  serve(chosen, given, run_epoch, [&] {
    const std::vector<double> losses = network->read_losses();
    return std::vector<float>(losses.begin(), losses.end());
  });
}

void serve_minilm(backend& chosen, const job& given) {
  const std::vector<std::size_t>& shape = given.input.shape("input", 2);
  const auto ids = given.input.integers("input", shape);
  const embeddings::bert_model model(given.model);
  const auto network = given.precision == "int8"
                           ? make_int8_encoder(chosen, model, {{ids.front(), ids.back()}, {2}})
                       : given.precision == "half" ? make_half_encoder(chosen, model)
                                                   : make_float_encoder(chosen, model);
  network->load({{ids.begin(), ids.end()}, std::vector(shape[0], static_cast<std::int32_t>(shape[1]))});
  serve(chosen, given, [&] { network->encode(); }, [&] { return network->read_embeddings(); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 6) {
    std::cerr << "bench_models is run by scripts/bench models\n";
    return 2;
  }
  const bool on_gpu = arguments[0] == "gpu";
  const auto backends =
      open_backends({.emitter = on_gpu ? "opencl" : "kokkos", .device = on_gpu ? "gpu" : "", .cache = {}});
  const job given{arguments[2], arguments[3], safetensors(arguments[4]), arguments[5]};
  const std::map<std::string, void (*)(backend&, const job&)> servers = {
      {"lenet", serve_lenet}, {"training", serve_training}, {"minilm", serve_minilm}};
  servers.at(arguments[1])(*backends.front(), given);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_models: " << error.what() << '\n';
  return 1;
}
