#include "conformance/activation_catalogue.hpp"

#include <stdexcept>

namespace lamina::testing {
namespace {

// Several activations share a layer, each as an output of its own name, which saves compile time.
template <detail::name Name, class Activation>
constexpr auto output(const Activation& activation) {
  const lm::index<"i"> i;
  return lm::tensor<Name, float, 1>{}(i) = activation(lm::tensor<"x", float, 1>{}(i));
}

constexpr auto piecewise =
    lm::layer("piecewise", output<"identity">(identity), output<"relu">(relu),
              output<"bounded_relu">(bounded_relu), output<"leaky_relu">(leaky_relu), output<"abs">(abs),
              output<"negate">(negate), output<"logical_not">(logical_not), output<"square">(square));
constexpr auto clamps =
    lm::layer("clamps", output<"clamp">(clamp), output<"lower_upper_bounded_relu">(lower_upper_bounded_relu));
constexpr auto rounded = lm::layer("rounded", output<"floor">(floor), output<"ceil">(ceil),
                                   output<"sqrt">(sqrt), output<"softsign">(softsign),
                                   output<"hard_sigmoid">(hard_sigmoid), output<"hard_swish">(hard_swish));
constexpr auto sigmoids =
    lm::layer("sigmoids", output<"logistic">(logistic), output<"silu">(silu), output<"softplus">(softplus),
              output<"tanh">(tanh), output<"scaled_tanh">(scaled_tanh), output<"gelu">(gelu),
              output<"gelu_tanh">(gelu_tanh), output<"erf">(erf));
constexpr auto exponentials =
    lm::layer("exponentials", output<"exp">(exp), output<"log">(log), output<"log2">(log2),
              output<"elu">(elu), output<"sinh">(sinh), output<"cosh">(cosh), output<"linear">(linear));
constexpr auto circular =
    lm::layer("circular", output<"sin">(sin), output<"cos">(cos), output<"tan">(tan), output<"asin">(asin),
              output<"acos">(acos), output<"atan">(atan), output<"selu">(selu), output<"erfc">(erfc));

}  // namespace

array activated(emitter which, const std::string& name, const array& x, std::vector<argument> parameters) {
  for (const erased_layer& group : {erased<piecewise>, erased<clamps>, erased<rounded>, erased<sigmoids>,
                                    erased<exponentials>, erased<circular>}) {
    if (detail::find_symbol(group.code->tensors, name.c_str()) == detail::none) continue;
    array wanted = blank(x.extents());
    for (const detail::tensor_symbol& each : group.code->tensors) {
      parameters.emplace_back(
          each.name, each.use == detail::role::input ? x : (each.name == name ? wanted : blank(x.extents())));
    }
    run_on(which, group, parameters);
    return wanted;
  }
  throw std::logic_error("there is no activation called " + name);
}

}  // namespace lamina::testing
