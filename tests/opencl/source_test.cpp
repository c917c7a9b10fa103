#include <gmock/gmock.h>

#include <climits>
#include <clocale>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Keywords, types, macros, built-ins, the emitter's own variables, each other, and attempts to be code.
constexpr auto awkward_names = [] {
  index<"lane"> b;
  index<"for"> f;
  const auto element = [&]<detail::name... Names>() { return (tensor<Names, float, 2>{}(b, f) + ...); };
  const auto total = element.operator()<"kernel", "float4", "M_PI", "exp", "member", "a.b", "a_b",
                                        "a_b_offset", "9", "*/\n#error \\">();
  return layer("normalize(){}\n#error `x \\",
               tensor<"half", float, 2>{}(b, f) = exp(total * scalar<"sum">{0.1}) / sum(f, total * total));
}();

constexpr auto awkward_literals = [] {
  index<"i"> i;
  tensor<"x", float, 1> x;
  tensor<"y", float, 1> y;
  tensor<"z", std::int32_t, 1> z;
  return layer("literals",
               y(i) = min((x(i) - -2.5) * (1 + 0x1p-23) + 1e-12F, INFINITY) * scalar<"gain">{0.25},
               z(i) = i ^ INT_MIN);
}();

constexpr auto gather_rows = [] {
  index<"t"> t;
  index<"f"> f;
  tensor<"table", double, 2> table;
  tensor<"ids", std::int32_t, 1> ids;
  tensor<"y", double, 2> y;
  return layer("gather_rows", y(t, f) = table(ids(t), f) * scalar<"gain">{});
}();

TEST(source, takes_any_names) {
  std::vector<argument> given{{"half", blank({3, 40}, layout::aligned)}};
  for (const char* name :
       {"kernel", "float4", "M_PI", "exp", "member", "a.b", "a_b", "a_b_offset", "9", "*/\n#error \\"}) {
    given.emplace_back(name, random({3, 40}, layout::aligned));
  }
  checked_layer layer(programs<awkward_names>(), gpu_like());
  EXPECT_LT(layer.largest_error(given), 1e-7);
  EXPECT_THAT(layer.only_source(), Not(HasSubstr("\n#error")));
  EXPECT_THAT(opencl::export_layer<awkward_names>({}, {}).json, HasSubstr(R"("*/\u000a#error \u005c")"));
}

TEST(source, is_the_same_under_a_decimal_comma) {
  const opencl::exported_layer plain = opencl::export_layer<awkward_literals>({}, {});
  for (const char* literal : {"- -2.5f", "1.0000001f", "1e-12f", "INFINITY", "INT_MIN"})
    EXPECT_THAT(plain.source, HasSubstr(literal));
  EXPECT_THAT(plain.source, Not(HasSubstr("double")));

  // Few machines have such a locale, so one is made. localedef fails for the missing parts, but writes this
  // one.
  const temporary_folder folder;
  std::ofstream(folder.path / "definition")
      << "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n";
  const std::string command =
      "cd '" + folder.path.string() + "' && localedef -c -i definition ./comma 2>/dev/null";
  ASSERT_NE(std::system(command.c_str()), -1);
  setenv("LOCPATH", folder.path.c_str(), 1);
  const bool switched = std::setlocale(LC_NUMERIC, "comma") != nullptr;
  unsetenv("LOCPATH");
  ASSERT_TRUE(switched);
  EXPECT_THAT(std::to_string(0.5), HasSubstr("0,5"));
  const opencl::exported_layer with_comma = opencl::export_layer<awkward_literals>({}, {});
  std::setlocale(LC_NUMERIC, "C");
  EXPECT_EQ(with_comma.source, plain.source);
  EXPECT_EQ(with_comma.json, plain.json);
}

TEST(source, is_what_a_kernel_builds) {
  checked_layer layer(programs<softmax>(), gpu_like());
  layer.run({{"x", random({3, 1000}, layout::aligned)}, {"y", blank({3, 1000}, layout::aligned)}});
  EXPECT_EQ(opencl::source<softmax>(gpu_like(), {{"outer.0", 3}, {"c.0", 1000}}), layer.only_source());
}

TEST(source, takes_sizes_and_scalars_by_name) {
  const auto json = [](const std::vector<opencl::setting>& settings) {
    return opencl::export_layer<gather_rows>({}, settings).json;
  };
  EXPECT_THAT(json({{"t", 5}, {"f", 8}, {"table[0]", 30}, {"gain", 0.125}}),
              AllOf(HasSubstr(R"("extents": [30, 8], "bytes": 1920)"),
                    HasSubstr(R"("value": 0.125, "scalar": "gain")")));
  EXPECT_THAT([&] { json({{"tokens", 5}}); }, throws("\"tokens\" is given twice, or is no free index"));
  EXPECT_THAT([&] { json({{"t", 2.5}}); }, throws("\"t\" must be a whole number from 1"));
}

TEST(source, refuses_a_description_without_work_items_or_compute_units) {
  const opencl::device no_items{.max_group_size = 0};
  const opencl::device no_units{.compute_units = 0};
  EXPECT_THAT([&] { opencl::source<softmax>(no_items); }, throws("max_group_size 0"));
  EXPECT_THAT([&] { opencl::source<softmax>(no_units); }, throws("compute_units 0"));
  EXPECT_THAT([&] { opencl::kernel<softmax>(opencl_queue(), {.target = no_units}); },
              throws("compute_units 0"));
}

TEST(source, refuses_double_on_a_device_without_it) {
  opencl::device target = opencl_target();
  target.fp64 = false;
  const array y = blank<double>({1, 1}).filled_with(7);
  checked_layer layer(programs<gather_rows>(), target);
  const std::vector<argument> given{
      {"table", random<double>({1, 1})}, {"ids", holding<std::int32_t>({1}, {0})}, {"gain", 1}, {"y", y}};
  EXPECT_THAT([&] { layer.run(given); }, throws("gather_rows: the layer computes in double"));
  EXPECT_EQ(y(0, 0), 7);
}

}  // namespace
}  // namespace lamina::testing
