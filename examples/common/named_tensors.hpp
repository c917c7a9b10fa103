#pragma once

#include <any>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace examples {

// A model's weights in host memory. A name is a layer's and one of its arguments', like "conv1.bias".
class named_tensors {
 public:
  template <class T>
  struct tensor {
    std::vector<std::size_t> shape;
    std::span<const T> values;
    std::shared_ptr<const void> storage;  // Null if the values are borrowed.
  };

  // `values` must outlive all that is loaded from them.
  template <class T>
  void borrow(const std::string& name, const std::vector<std::size_t>& shape, std::span<const T> values) {
    tensors_[name] = tensor<T>{shape, values, nullptr};
  }

  template <class T>
  void keep(const std::string& name, const std::vector<std::size_t>& shape, std::vector<T> values) {
    const auto storage = std::make_shared<const std::vector<T>>(std::move(values));
    tensors_[name] = tensor<T>{shape, *storage, storage};
  }

  // Throws unless the tensor is there, with this type.
  template <class T>
  const tensor<T>& find(const std::string& name) const {
    return std::any_cast<const tensor<T>&>(tensors_.at(name));
  }

 private:
  std::map<std::string, std::any> tensors_;
};

}  // namespace examples
