#pragma once

#include <cstddef>
#include <memory>

#include "common/backend.hpp"
#include "common/named_tensors.hpp"
#include "lenet/dataset.hpp"
#include "lenet/scores.hpp"

namespace examples::lenet {

// LeNet-5 on a backend, with a set of images in that backend's memory.
class classifier {
 public:
  virtual ~classifier() = default;

  // Launches the network on a batch of the images, and does not wait.
  virtual void classify(std::size_t first, std::size_t count) = 0;
  // Of all the images, each of which must have been classified.
  virtual scores read_scores() const = 0;
};

// The backend and the images must outlive the classifier.
std::unique_ptr<classifier> make_float_classifier(backend& chosen, const named_tensors& parameters,
                                                  const image_set& images, std::size_t max_batch);
std::unique_ptr<classifier> make_int8_classifier(backend& chosen, const named_tensors& parameters,
                                                 const image_set& images, std::size_t max_batch,
                                                 const image_set& calibration_images);

}  // namespace examples::lenet
