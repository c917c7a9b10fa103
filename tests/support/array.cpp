#include "support/array.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>
#include <utility>

#include <lamina/call/overlap.hpp>
#include <lamina/reference/elements.hpp>

namespace lamina::testing {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::mt19937_64& generator() {
  static std::mt19937_64 engine;
  return engine;
}

shape strides_for(const shape& extents, layout order) {
  shape strides(extents.size());
  std::int64_t step = order == layout::strided ? 2 : 1;
  for (std::size_t k = 0; k < extents.size(); ++k) {
    const std::size_t axis = order == layout::transposed ? k : extents.size() - 1 - k;
    strides[axis] = order == layout::reversed ? -step : step;
    step = step * std::max<std::int64_t>(extents[axis], 1) + (order == layout::padded ? 3 : 0);
  }
  return strides;
}

}  // namespace

std::string name_of(layout order) {
  constexpr const char* names[] = {"dense", "aligned", "padded", "transposed", "strided", "reversed"};
  return names[static_cast<int>(order)];
}

std::string text_of(const shape& extents) {
  std::string text = "{";
  for (const std::int64_t extent : extents)
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(extent));
  return text + "}";
}

void seed_arrays(std::uint64_t seed) { generator().seed(seed); }

guarded_memory::guarded_memory(std::size_t size, bool at_start)
    : mapped_((size / page_size() + 3) * page_size()) {
  void* const mapping = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<std::byte*>(mapping);
  if (mprotect(begin(), mapped_ - 2 * page_size(), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(begin(), 0x5A, mapped_ - 2 * page_size());
  data_ = at_start ? begin() : end() - size;
}

guarded_memory::~guarded_memory() { munmap(mapping_, mapped_); }
std::byte* guarded_memory::begin() const { return mapping_ + page_size(); }
std::byte* guarded_memory::end() const { return mapping_ + mapped_ - page_size(); }

array::array(detail::type element, shape extents, layout order)
    : element_(element), extents_(std::move(extents)), strides_(strides_for(extents_, order)) {
  const int rank = static_cast<int>(extents_.size());
  origin_ = nullptr;
  const detail::range span = size() == 0 ? detail::range{0, -1} : detail::span_of(describe(), rank);
  const std::int64_t before = (order == layout::padded ? 1 : 0) - span.low;
  const int bytes = detail::size_of(element);
  memory_ = std::make_shared<guarded_memory>((before + span.high + 1) * bytes, order == layout::aligned ||
                                                                                   order == layout::padded ||
                                                                                   order == layout::reversed);
  origin_ = memory_->data() + before * bytes;
}

array array::viewed(shape extents, shape strides, std::int64_t offset) const {
  array other = *this;
  other.extents_ = std::move(extents);
  other.strides_ = std::move(strides);
  other.origin_ += offset * detail::size_of(element_);
  return other;
}

array array::reshaped(const shape& extents) const {
  return viewed(extents, strides_for(extents, layout::dense));
}

array array::copied(layout order) const {
  array other(element_, extents_, order);
  for_each([&](const point& at) { other.put(at, get(at)); });
  return other;
}

std::int64_t array::size() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents_) count *= extent;
  return count;
}

std::byte* array::address(const point& at) const {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < extents_.size(); ++axis) {
    if (at[axis] < 0 || at[axis] >= extents_[axis])
      throw std::out_of_range("a test's own subscript is outside its array");
    position += at[axis] * strides_[axis];
  }
  return origin_ + position * detail::size_of(element_);
}

detail::tensor_argument array::describe() const {
  detail::tensor_argument argument{origin_, 0, {}, {}, nullptr, reinterpret_cast<std::intptr_t>(origin_),
                                   nullptr};
  std::copy(extents_.begin(), extents_.end(), argument.extents);
  std::copy(strides_.begin(), strides_.end(), argument.strides);
  return argument;
}

detail::number array::get(const point& at) const {
  return reference::detail::read_element(address(at), element_, 0);
}
void array::put(const point& at, detail::number value) const {
  reference::detail::write_element(address(at), element_, 0, value);
}
double array::operator[](const point& at) const { return reference::detail::as_real(get(at)); }

void array::set(const point& at, double value) const {
  put(at, detail::is_float(element_) ? detail::number{0, value} : detail::number{std::llround(value), 0});
}

void array::for_each(const std::function<void(const point&)>& visit) const {
  point at{};
  for (std::int64_t left = size(); left > 0; --left) {
    visit(at);
    for (std::size_t axis = extents_.size(); axis-- > 0 && ++at[axis] == extents_[axis];) at[axis] = 0;
  }
}

std::vector<double> array::values() const {
  std::vector<double> all;
  for_each([&](const point& at) { all.push_back((*this)[at]); });
  return all;
}

array array::filled(const std::function<double(const point&)>& value) const {
  for_each([&](const point& at) { set(at, value(at)); });
  return *this;
}

array array::filled(const std::vector<double>& values) const {
  if (std::cmp_not_equal(values.size(), size()))
    throw std::length_error("a test gives the wrong number of values");
  std::size_t next = 0;
  return filled([&](const point&) { return values[next++]; });
}

array array::filled_with(double value) const {
  return filled([&](const point&) { return value; });
}

array array::randomised(double low, double high) const {
  const bool whole = !detail::is_float(element_);
  return filled([&](const point&) {
    const double unit = static_cast<double>(generator()() >> 11) * 0x1p-53;
    return whole ? std::floor(low + unit * (high - low + 1)) : low + unit * (high - low);
  });
}

}  // namespace lamina::testing
