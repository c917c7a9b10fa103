#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/backend.hpp"
#include "common/named_tensors.hpp"
#include "lenet/dataset.hpp"

namespace examples::lenet {

// LeNet-5 on a backend, with the images, their labels and the optimiser's state in that backend's memory.
class trainer {
 public:
  virtual ~trainer() = default;

  // `order` is a permutation of the images' numbers. Its whole batches make an epoch.
  virtual void start_epoch(std::span<const std::int32_t> order) = 0;
  // Launches one step of Adam on the epoch's next batch, which must exist, and does not wait.
  virtual void step(float learning_rate) = 0;
  // The mean loss of each step of this epoch so far.
  virtual std::vector<double> read_losses() const = 0;
  virtual named_tensors read_parameters() const = 0;
};

// The backend and the examples must outlive the trainer.
std::unique_ptr<trainer> make_trainer(backend& chosen, const named_tensors& parameters,
                                      const labelled_images& examples, std::size_t batch);

}  // namespace examples::lenet
