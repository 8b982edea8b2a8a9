#include <dnnl.hpp>

#include "bench/onednn.h"
#include "kernels/backend.h"

namespace posegrad::bench {

std::function<void()> onednn_convolution(const cases::ConvCase& c, kernels::ConvPass pass, DType precision) {
  using dnnl::memory;
  const kernels::InstructionSet set = kernels::instruction_set();
  if (precision == DType::bf16 && set != kernels::InstructionSet::avx512_bf16) return {};
  static const dnnl::engine engine = [&] {
    if (set == kernels::InstructionSet::avx2) dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  const auto type = precision == DType::bf16 ? memory::data_type::bf16 : memory::data_type::f32;
  const auto out = [&](int in, int taps) { return (in + 2 * c.padding - taps) / c.stride + 1; };
  const memory::desc x({c.batch, c.in, c.height, c.width}, type, memory::format_tag::nhwc);
  const memory::desc y({c.batch, c.out, out(c.height, c.kernel_height), out(c.width, c.kernel_width)}, type,
                       memory::format_tag::nhwc);
  const memory::dims taps{c.out, c.in, c.kernel_height, c.kernel_width};
  const memory::desc w(taps, type, memory::format_tag::any);
  const memory::dims stride{c.stride, c.stride};
  const memory::dims pad{c.padding, c.padding};
  const auto best = dnnl::algorithm::convolution_auto;

  const auto runner = [&](const auto& plan, dnnl::primitive primitive, const std::array<int, 3>& roles) {
    std::unordered_map<int, memory> arguments;
    for (const int role : roles) {
      const memory::desc layout = plan.query_md(dnnl::query::exec_arg_md, role);
      const kernels::Sink sink{{(arguments[role] = memory(layout, engine)).get_data_handle(), 0,
                                layout.get_data_type() == memory::data_type::f32 ? DType::f32 : DType::bf16}};
      for (size_t i = 0; i < layout.get_size() / size_of(sink.dtype); ++i)
        write(sink, 0, i, Random(role).centred(i));
    }
    return [=, stream = dnnl::stream(engine)]() mutable {
      primitive.execute(stream, arguments);
      stream.wait();
    };
  };
  const dnnl::convolution_forward::primitive_desc forward(engine, dnnl::prop_kind::forward_training, best, x,
                                                          w, y, stride, pad, pad);
  if (pass == kernels::ConvPass::forward)
    return runner(forward, dnnl::convolution_forward(forward),
                  {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  if (pass == kernels::ConvPass::data_gradient) {
    const dnnl::convolution_backward_data::primitive_desc plan(engine, best, x, w, y, stride, pad, pad,
                                                               forward);
    return runner(plan, dnnl::convolution_backward_data(plan),
                  {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
  }
  const memory::desc dw(taps, memory::data_type::f32, memory::format_tag::any);
  const dnnl::convolution_backward_weights::primitive_desc plan(engine, best, x, dw, y, stride, pad, pad,
                                                                forward);
  return runner(plan, dnnl::convolution_backward_weights(plan),
                {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
}

}  // namespace posegrad::bench
