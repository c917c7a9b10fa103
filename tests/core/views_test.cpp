#include <dlpack/dlpack.h>

#include <array>
#include <atomic>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/layers.hpp>
#include <lamina/reference.hpp>

namespace lamina {
namespace {

using ::testing::ElementsAre;

std::vector<int> counting(std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

template <class T>
std::vector<int> elements(const host_view<T, 2>& matrix) {
  std::vector<int> values;
  for (int row = 0; row < matrix.extent(0); ++row) {
    for (int column = 0; column < matrix.extent(1); ++column) values.push_back(matrix(row, column));
  }
  return values;
}

TEST(views, take_any_integers_and_are_row_major_without_strides) {
  std::vector<int> values = counting(12);
  EXPECT_THAT(elements(view(values.data(), {std::size_t{2}, short{3}})), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(elements(view(values.data() + 7, {2U, 2L}, {-6, 2})), ElementsAre(7, 9, 1, 3));
  EXPECT_THAT(elements(view(values.data(), std::array{2, 2}, std::array{1, 4})), ElementsAre(0, 4, 1, 5));
  EXPECT_EQ(view(values.data(), {0}).extent(0), 0);
  EXPECT_EQ(view(&values[5])(), 5);
  EXPECT_EQ(view(&values[5], {})(), 5);
}

template <class View>
concept made_from_extents = requires(int* data) { View(data, {2, 3}); };
static_assert(!made_from_extents<host_view<int, 2>>, "the braces would not be read as extents");

template <class Container>
concept viewable = requires { view(std::declval<Container>()); };

TEST(views, come_from_containers_that_outlive_them) {
  std::vector<int> values = counting(6);
  EXPECT_EQ(view(values).extent(0), 6);
  EXPECT_THAT(elements(view(std::span(values).subspan(2), {2, 2})), ElementsAre(2, 3, 4, 5));
  EXPECT_THROW(view(values, {2, 4}), error);
  static_assert(std::is_same_v<decltype(view(std::as_const(values))), host_view<const int, 1>>);
  static_assert(viewable<std::span<int>> && !viewable<std::vector<int>>);
}

struct column_major_span {
  int* memory;
  static constexpr std::size_t rank() { return 2; }
  int* const& data_handle() const { return memory; }
  static std::size_t extent(std::size_t axis) { return axis + 2; }
  static std::size_t stride(std::size_t axis) { return axis + 1; }
};

TEST(views, come_from_mdspan_like_types) {
  std::vector<int> values = counting(6);
  EXPECT_THAT(elements(view(column_major_span{values.data()})), ElementsAre(0, 2, 4, 1, 3, 5));
}

// As in Kokkos 5, whose handles count references.
struct counted_handle {
  int* memory;
  explicit operator int*() const { return memory; }
};

struct shifted_mapping {
  int start = 0;
  bool strided = true;
  bool is_strided() const { return strided; }
  static int stride(std::size_t axis) { return axis == 0 ? 3 : 1; }
  int operator()(int row, int column) const { return start + 3 * row + column; }
};

template <class Handle, class Reference = int&>
struct two_by_two_span {
  struct accessor_type {
    using element_type = int;
    using reference = Reference;
  };
  Handle handle;
  shifted_mapping places = {};
  static constexpr std::size_t rank() { return 2; }
  const Handle& data_handle() const { return handle; }
  const shifted_mapping& mapping() const { return places; }
  static int extent(std::size_t /*axis*/) { return 2; }
  static int stride(std::size_t axis) { return shifted_mapping::stride(axis); }
};

TEST(views, come_from_mdspans_with_any_handle_to_plain_elements) {
  const auto owner = std::make_shared<std::vector<int>>(counting(6));
  int* const memory = owner->data();
  EXPECT_THAT(elements(view(two_by_two_span<counted_handle>{{memory}})), ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(elements(view(two_by_two_span<std::shared_ptr<int>>{{owner, memory}})),
              ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(elements(view(two_by_two_span<int*, std::atomic_ref<int>>{memory})), ElementsAre(0, 1, 3, 4));
}

TEST(views, follow_the_mapping_of_an_mdspan) {
  std::vector<int> values = counting(6);
  EXPECT_THAT(elements(view(two_by_two_span<int*>{values.data(), {.start = 1}})), ElementsAre(1, 2, 4, 5));
  EXPECT_THROW(view(two_by_two_span<int*>{values.data(), {.strided = false}}), error);
}

constexpr auto negated_matrix = [] {
  indices<"i", 2> i;
  return layer("negated_matrix", tensor<"y", int, 2>{}(i) = -tensor<"x", int, 2>{}(i));
}();

TEST(views, are_made_of_mdspans_that_are_passed_as_arguments) {
  std::vector<int> values = counting(6);
  std::vector<int> results(6, 9);
  reference::run<negated_matrix>(arg<"x"> = two_by_two_span<counted_handle>{{values.data()}},
                                 arg<"y"> = two_by_two_span<counted_handle>{{results.data()}});
  EXPECT_THAT(results, ElementsAre(0, -1, 9, -3, -4, 9));
}

TEST(views, come_from_dlpack_tensors_of_the_right_kind) {
  std::vector<int> values = counting(9);
  std::int64_t extents[] = {2, 2};
  std::int64_t strides[] = {1, 3};
  DLTensor tensor{values.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, extents, nullptr, sizeof(int)};
  EXPECT_THAT(elements(view<int, 2>(tensor)), ElementsAre(1, 2, 3, 4));
  tensor.strides = strides;
  EXPECT_THAT(elements(view<const int, 2>(tensor)), ElementsAre(1, 4, 2, 5));
  EXPECT_THROW((view<float, 2>(tensor)), error);
  EXPECT_THROW((view<unsigned, 2>(tensor)), error);
  EXPECT_THROW((view<int, 1>(tensor)), error);
  for (const DLDeviceType reachable : {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged}) {
    tensor.device.device_type = reachable;
    EXPECT_EQ((view<int, 2>(tensor).data()), &values[1]);
  }
  tensor.device.device_type = kDLCUDA;
  EXPECT_THROW((view<int, 2>(tensor)), error);
}

// The members of DLManagedTensorVersioned, which headers before DLPack 1.0 lack.
struct versioned_tensor {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void (*deleter)(versioned_tensor*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};

TEST(views, respect_the_version_and_flags_of_a_managed_dlpack_tensor) {
  std::vector<int> values = counting(4);
  std::int64_t extents[] = {2, 2};
  const DLTensor tensor{values.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, extents, nullptr, 0};
  constexpr std::uint64_t read_only = 1;
  constexpr std::uint64_t copied = 2;
  EXPECT_THAT(elements(view<int, 2>(DLManagedTensor{tensor, nullptr, nullptr})), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(elements(view<int, 2>(versioned_tensor{{1, 7}, nullptr, copied, tensor})),
              ElementsAre(0, 1, 2, 3));

  const versioned_tensor constant{{1, 0}, nullptr, read_only | copied, tensor};
  EXPECT_THAT(elements(view<const int, 2>(constant)), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(([&] { view<int, 2>(constant); }),
              ::testing::ThrowsMessage<error>(::testing::HasSubstr("read-only")));
  EXPECT_THROW((view<const float, 2>(constant)), error);
  EXPECT_THROW((view<const int, 2>(versioned_tensor{{2, 0}, nullptr, 0, tensor})), error);
}

TEST(views, slice_permute_and_reshape_without_a_copy) {
  std::vector<int> values = counting(24);
  const auto cube = view(values, {2, 3, 4});
  EXPECT_THAT(elements(cube.at(0, 1).slice(1, 1, 4, 2)), ElementsAre(13, 15, 17, 19, 21, 23));
  EXPECT_THAT(elements(cube.at(2, 0).permute({1, 0})), ElementsAre(0, 12, 4, 16, 8, 20));
  EXPECT_THAT(elements(cube.slice(2, 1, 2).reshape({3, 2})), ElementsAre(1, 5, 9, 13, 17, 21));
  EXPECT_THAT(elements(cube.slice(2, 0, 2).reshape({6, 2}).slice(0, 4, 6)), ElementsAre(16, 17, 20, 21));
  EXPECT_EQ(cube.reshape({4, 1, 6}).data(), values.data());
  EXPECT_EQ(cube.slice(1, 3, 3).size(), 0);

  EXPECT_THROW(cube.slice(2, 0, 2).reshape({12}), error);
  EXPECT_THROW(cube.reshape({5, 5}), error);
  EXPECT_THROW(cube.slice(1, 0, 4), error);
  EXPECT_THROW(cube.at(3, 0), error);
  EXPECT_THROW(cube.permute({0, 0, 1}), error);
}

TEST(views, blocked_weights_follow_the_published_layout) {
  std::vector<std::int8_t> weights(std::size_t{20} * 62);
  weights[17 * 62 + 37] = 99;
  const layers::blocked_weights blocked = layers::to_blocked_layout(view(weights, {20, 62}));
  EXPECT_THAT(blocked.extents, ElementsAre(2, 16, 16, 4));
  EXPECT_EQ(blocked.bytes.at(1605), 99);
  EXPECT_EQ(std::accumulate(blocked.bytes.begin(), blocked.bytes.end(), 0), 99);
}

template <class Narrow>
void expect_nearest_even_rounding(int last_finite_code) {
  const auto from_bits = [](int bits) {
    return static_cast<float>(__builtin_bit_cast(Narrow, static_cast<std::uint16_t>(bits)));
  };
  for (int code = 0; code < last_finite_code; ++code) {
    const float tie = from_bits(code) / 2 + from_bits(code + 1) / 2;
    ASSERT_EQ(Narrow(-from_bits(code)).bits, code | 0x8000);
    ASSERT_EQ(Narrow(std::nextafter(tie, 0.0F)).bits, code);
    ASSERT_EQ(Narrow(tie).bits, code + code % 2);
    ASSERT_EQ(Narrow(std::nextafter(tie, INFINITY)).bits, code + 1);
  }
  EXPECT_EQ(Narrow(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(Narrow(NAN)));
}

TEST(sixteen_bit_floats, round_to_nearest_even) {
  EXPECT_EQ(half(1.0F).bits, 0x3C00);
  EXPECT_EQ(half(65504.0F).bits, 0x7BFF);
  EXPECT_EQ(half(0x1p-24F).bits, 1);
  EXPECT_EQ(bfloat16(-2.0F).bits, 0xC000);
  expect_nearest_even_rounding<half>(0x7BFF);
  expect_nearest_even_rounding<bfloat16>(0x7F7F);
}

}  // namespace
}  // namespace lamina
