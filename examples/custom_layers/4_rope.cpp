// Subscripts may be computed. Rotary embedding turns pairs of features; only their pairing differs.

#include "lesson.hpp"

enum class pairing : std::uint8_t { adjacent, halves };

template <pairing Pairs>
inline constexpr auto rope = [] {
  lm::index<"t"> t;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"first_position", int> first_position{0};
  lm::scalar<"base", float> base{10000};
  auto half = extent(f) / 2;
  auto pair = Pairs == pairing::adjacent ? f / 2 : f % half;
  auto partner = Pairs == pairing::adjacent ? f ^ 1 : (f + half) % extent(f);
  auto angle = (first_position + t) * pow(base, -1.0 * pair / half);
  auto turned = select(f < partner, -x(t, partner), x(t, partner));
  return lm::layer("rope", y(t, f) = x(t, f) * cos(angle) + turned * sin(angle),
                   lm::require(extent(f) % 2 == 0, "the features must come in pairs"));
}();

void index_arithmetic(const lesson& each_emitter) {
  const std::vector<float> x{1, 2, 3, 4};
  std::vector<float> y(4);
  each_emitter.run<rope<pairing::adjacent>>({{y, {-1.2722325F, -1.8388650F, 2.8786681F, 4.0881866F}}},
                                            "x"_a = lm::view(x, {1, 4}), "first_position"_a = 3,
                                            "y"_a = lm::view(y, {1, 4}));
  each_emitter.run<rope<pairing::halves>>({{y, {-1.4133525F, 1.8791181F, -2.8288575F, 4.0581911F}}},
                                          "x"_a = lm::view(x, {1, 4}), "first_position"_a = 3,
                                          "y"_a = lm::view(y, {1, 4}));
}
