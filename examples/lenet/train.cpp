// Trains LeNet-5 on Fashion-MNIST. The layers are in training_layers.hpp, and a step is in trainer.cpp.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "common/command_line.hpp"
#include "common/files.hpp"
#include "common/loss_curve.hpp"
#include "lenet/classifier.hpp"
#include "lenet/parameters.hpp"
#include "lenet/trainer.hpp"

namespace examples::lenet {
namespace {

constexpr double warm_up_share = 0.2;
constexpr std::size_t steps_between_reports = 50;
constexpr std::size_t test_batch = 500;
constexpr std::size_t all_images = std::numeric_limits<std::size_t>::max();

struct training_settings {
  backend_options backends = {.emitter = "kokkos", .device = {}, .cache = {}};
  std::filesystem::path data = default_data_folder;
  std::filesystem::path output = "lenet_output";
  std::size_t epochs = 5;
  std::size_t batch = 128;
  std::size_t images = all_images;
  std::uint32_t seed = 0;
  float learning_rate = 0.007F;
};

// The learning rate over its peak: a straight rise, and then a straight fall towards zero.
float rate_factor(std::size_t step, std::size_t steps) {
  const double rise = static_cast<double>(step + 1) / warm_up_share;
  const double fall = static_cast<double>(steps - step) / (1 - warm_up_share);
  return static_cast<float>(std::min(1.0, std::min(rise, fall) / static_cast<double>(steps)));
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Gives the loss of each step. Only a report on a terminal waits for the device before the end.
std::vector<double> run_epoch(trainer& network, const training_settings& chosen, std::size_t epoch,
                              std::size_t steps) {
  const progress_line progress;
  progress.show("epoch " + std::to_string(epoch + 1));
  for (std::size_t step = 0; step < steps; ++step) {
    network.step(chosen.learning_rate * rate_factor(epoch * steps + step, chosen.epochs * steps));
    if (!progress.visible() || step % steps_between_reports != 0) continue;
    progress.show("epoch " + std::to_string(epoch + 1) + ": step " + std::to_string(step + 1) + " of " +
                  std::to_string(steps) + ", loss " + std::to_string(mean_of(network.read_losses())));
  }
  return network.read_losses();
}

double test_accuracy(backend& owner, const named_tensors& parameters, const labelled_images& test) {
  const std::size_t count = test.labels.size();
  const auto network = make_float_classifier(owner, parameters, test.images, test_batch);
  for (std::size_t first = 0; first < count; first += test_batch)
    network->classify(first, std::min(test_batch, count - first));
  return accuracy_percent(network->read_scores(), test.labels);
}

void train_on(backend& owner, const training_settings& chosen, const labelled_images& examples,
              const labelled_images& test) {
  std::vector<std::int32_t> order(examples.labels.size());
  std::iota(order.begin(), order.end(), 0);
  const std::size_t batch = std::min(chosen.batch, order.size());
  std::printf("%s  %s\n", owner.emitter().c_str(), owner.device().c_str());
  std::fflush(stdout);

  seeded_random random(chosen.seed);
  named_tensors parameters = random_parameters(random);
  const auto network = make_trainer(owner, parameters, examples, batch);
  std::vector<double> all_losses;
  for (std::size_t epoch = 0; epoch < chosen.epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    random.shuffle(order);
    network->start_epoch(order);
    const std::vector<double> losses = run_epoch(*network, chosen, epoch, order.size() / batch);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    parameters = network->read_parameters();
    if (!std::isfinite(mean_of(losses)) || !are_finite(parameters)) {
      throw std::runtime_error("training diverged in epoch " + std::to_string(epoch + 1) +
                               "; try a lower --learning-rate");
    }
    all_losses.insert(all_losses.end(), losses.begin(), losses.end());
    std::printf("epoch %zu of %zu  loss %.4f  test accuracy %.2f%%  %.2f s\n", epoch + 1, chosen.epochs,
                mean_of(losses), test_accuracy(owner, parameters, test), taken.count());
    std::fflush(stdout);
  }

  const std::filesystem::path weights = chosen.output / (owner.emitter() + ".safetensors");
  const std::filesystem::path curve = chosen.output / (owner.emitter() + "_loss.svg");
  write_parameters(weights, parameters);
  write_loss_curve(curve, all_losses, chosen.epochs);
  std::printf("Wrote %s and %s.\n", weights.c_str(), curve.c_str());
}

void train(const training_settings& chosen) {
  if (!std::isfinite(chosen.learning_rate) || chosen.learning_rate <= 0)
    throw std::runtime_error("--learning-rate must be a positive number");
  const labelled_images examples = read_labelled_images(chosen.data, "train", chosen.images);
  const labelled_images test = read_labelled_images(chosen.data, "t10k", all_images);
  const auto backends = open_backends(chosen.backends);
  make_writable_folder(chosen.output);
  for (const auto& each : backends) train_on(*each, chosen, examples, test);
}

}  // namespace
}  // namespace examples::lenet

int main(int argc, char** argv) {
  examples::lenet::training_settings chosen;
  CLI::App app("Trains LeNet-5 on Fashion-MNIST from a random start.", "lenet_train");
  app.option_defaults()->always_capture_default();
  examples::add_backend_options(app, chosen.backends);
  app.add_option("--epochs", chosen.epochs, "Passes over the images")->check(examples::positive_count());
  app.add_option("--batch", chosen.batch, "Images in each step")->check(examples::positive_count());
  app.add_option("--learning-rate", chosen.learning_rate, "Adam's rate at its peak");
  app.add_option("--seed", chosen.seed, "Settles the first weights and the order of the images");
  app.add_option("--images", chosen.images, "Use only the first so many training images")
      ->check(examples::positive_count())
      ->default_str("all");
  app.add_option("--data", chosen.data, "Folder of the IDX files, gzipped or not")->type_name("FOLDER");
  app.add_option("--output", chosen.output, "Where the weights and the loss curve go")->type_name("FOLDER");
  return examples::run_program(app, argc, argv, [&] { examples::lenet::train(chosen); });
}
