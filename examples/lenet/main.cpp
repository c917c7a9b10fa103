// LeNet-5 on Fashion-MNIST. The layers are in layers.hpp, and the networks in *_network.cpp.

#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <limits>
#include <optional>
#include <stdexcept>

#include "common/command_line.hpp"
#include "common/contact_sheet.hpp"
#include "common/safetensors.hpp"
#include "lenet/classifier.hpp"
#include "lenet/dataset.hpp"
#include "lenet/parameters.hpp"

namespace examples::lenet {
namespace {

constexpr std::size_t calibration_count = 500;
constexpr std::size_t sheet_count = 40;
constexpr float logit_tolerance = 1e-4F;

struct settings {
  backend_options backends;
  std::filesystem::path data = default_data_folder;
  std::filesystem::path weights = LENET_DATA_FOLDER "/lenet.safetensors";
  std::filesystem::path reference;
  std::filesystem::path output = "lenet_output";
  std::size_t batch = 500;
  std::size_t images = std::numeric_limits<std::size_t>::max();
  bool int8 = false;
};

// Gives the seconds taken.
double classify_all(classifier& network, backend& chosen, std::size_t count, std::size_t batch) {
  const progress_line progress;
  progress.show(chosen.emitter() + ": compiling");
  // The first launch of each shape may compile, so both shapes run once before the clock starts.
  network.classify(0, batch);
  network.classify(count - count % batch, count % batch);
  chosen.wait();

  const auto start = std::chrono::steady_clock::now();
  for (std::size_t first = 0; first < count; first += batch) {
    progress.show(chosen.emitter() + ": " + std::to_string(first) + " of " + std::to_string(count) +
                  " images");
    network.classify(first, std::min(batch, count - first));
    if (progress.visible()) chosen.wait();
  }
  chosen.wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare_logits(const std::vector<scores>& results, const safetensors& reference) {
  const auto expected = reference.floats("logits", {reference.shape("logits", 2).front(), class_count});
  const std::size_t count = std::min(expected.size(), results.front().logits.size());
  float largest = 0;
  for (const scores& result : results) {
    for (std::size_t position = 0; position < count; ++position) {
      const float difference = std::abs(result.logits[position] - expected[position]);
      if (std::isnan(difference) || difference > largest) largest = difference;
    }
  }
  std::printf("The logits of %zu images are within %.1e of PyTorch's.\n", count / class_count, largest);
  if (count == 0 || !std::islessequal(largest, logit_tolerance)) {
    throw file_error(reference.path(), "the logits differ from these by more than 1e-4");
  }
}

void compare_integers(const std::vector<scores>& results) {
  const std::vector<std::int32_t>& sums = results.front().sums;
  if (sums != results.back().sums) throw std::runtime_error("the emitters' integer outputs differ");
  const auto bytes = std::as_bytes(std::span(sums));
  std::printf("The integer outputs %s CRC-32 %08lx.\n",
              results.size() > 1 ? "are byte-identical, with" : "have",
              crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void write_sheet(const std::filesystem::path& path, const scores& result, const labelled_images& test) {
  std::vector<captioned_image> cells;
  for (std::size_t image = 0; image < std::min(sheet_count, test.labels.size()); ++image) {
    const std::size_t predicted = prediction(result, image);
    cells.push_back(
        {test.images.image(image), std::string(class_names[predicted]), predicted == test.labels[image]});
  }
  write_contact_sheet(path, cells, image_side);
}

void run(const settings& chosen) {
  const named_tensors parameters = read_parameters(chosen.weights);
  const labelled_images test = read_labelled_images(chosen.data, "t10k", chosen.images);
  const image_set calibration =
      chosen.int8 ? read_images(chosen.data, "train", calibration_count) : image_set();
  std::optional<safetensors> reference;
  if (!chosen.reference.empty()) reference.emplace(chosen.reference);
  const std::size_t count = test.labels.size();
  const std::size_t batch = std::min(chosen.batch, count);
  const char* const precision = chosen.int8 ? "int8" : "float";

  std::vector<scores> results;
  const auto backends = open_backends(chosen.backends);
  for (const auto& each : backends) {
    const auto network = chosen.int8
                             ? make_int8_classifier(*each, parameters, test.images, batch, calibration)
                             : make_float_classifier(*each, parameters, test.images, batch);
    const double seconds = classify_all(*network, *each, count, batch);
    results.push_back(network->read_scores());
    std::printf("%s  %-5s  %6.2f%%  %8.0f images/s  %s\n", each->emitter().c_str(), precision,
                accuracy_percent(results.back(), test.labels), static_cast<double>(count) / seconds,
                each->device().c_str());
    std::fflush(stdout);
  }
  if (chosen.int8) compare_integers(results);
  if (reference) compare_logits(results, *reference);

  const std::filesystem::path folder = chosen.output / precision;
  write_sheet(folder / "predictions.png", results.front(), test);
  const auto sources = backends.back()->sources();
  for (const auto& [name, source] : sources) write_file(folder / name, source);
  std::printf("Wrote predictions.png and %zu .cl files to %s.\n", sources.size(), folder.c_str());
  if (!chosen.backends.cache.empty() && !sources.empty()) {
    std::printf("Compiled %s of them; the rest came from the cache.\n",
                std::to_string(backends.back()->programs_compiled()).c_str());
  }
}

}  // namespace
}  // namespace examples::lenet

int main(int argc, char** argv) {
  examples::lenet::settings chosen;
  CLI::App app("Classifies the test images of Fashion-MNIST with LeNet-5, on each emitter.", "lenet");
  app.option_defaults()->always_capture_default();
  examples::add_backend_options(app, chosen.backends);
  auto* const int8 = app.add_flag("--int8", chosen.int8, "Calibrate on training images, and run on integers");
  app.add_option("--batch", chosen.batch, "Images in each launch")->check(examples::positive_count());
  app.add_option("--images", chosen.images, "Use only the first so many test images")
      ->check(examples::positive_count())
      ->default_str("all");
  app.add_option("--data", chosen.data, "Folder of the IDX files, gzipped or not")->type_name("FOLDER");
  app.add_option("--weights", chosen.weights, "A safetensors file, as scripts/train writes")
      ->type_name("FILE");
  app.add_option("--reference", chosen.reference,
                 "Fail unless the logits are within 1e-4 of those in this file")
      ->type_name("FILE")
      ->default_str("")
      ->excludes(int8);
  app.add_option("--output", chosen.output, "Where the PNG sheet and the .cl files go")->type_name("FOLDER");
  return examples::run_program(app, argc, argv, [&] { examples::lenet::run(chosen); });
}
