// A stand-in for libcudnn: graphs of a convolution, a bias and a ReLU, or of attention, computed just as their
// descriptors say.
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "cudnn_attention.h"
#include "cudnn_descriptor.h"

using namespace standin;

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

constexpr long kCompilingEngine = 0;

// The heuristic's order puts first the engines that a careful caller must pass over.
const std::vector<std::vector<cudnnBackendNumericalNote_t>> kEngines = {
    {},  // kCompilingEngine
    {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS},
    {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION},
    {CUDNN_NUMERICAL_NOTE_TENSOR_CORE},
    {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
    {},
};

bool uses_tensor_cores(long engine) {
  return std::ranges::count(kEngines[engine], CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

long workspace_bytes(long engine) { return uses_tensor_cores(engine) ? setting("workspace", 1024) : 1024; }

enum Role { kX, kW, kY };

// The attributes of an operation, and which tensor it computes.
struct Pass {
  int alpha, beta, window, tensors[3];
  Role result;
};

#define PASS(name, x, w, y, result)                                                                    \
  Pass {                                                                                               \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_BETA,   \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_CONV_DESC,                                           \
        {CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##w, \
         CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##y},                                               \
        result                                                                                         \
  }

const std::map<cudnnBackendDescriptorType_t, Pass> kPasses = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, PASS(FORWARD, X, W, Y, kY)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, PASS(BWD_DATA, DX, W, DY, kX)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, PASS(BWD_FILTER, X, DW, DY, kW)},
};

struct Convolution {
  Role result;
  Writer write;
  std::vector<Tensor> tensors;  // by role
  std::optional<Tensor> bias;
  std::vector<long> before, strides, dilations;

  // Takes only the graphs that the real library has precompiled engines for.
  explicit Convolution(const Descriptor& graph) : Convolution(operation(graph, 0), pass_of(operation(graph, 0))) {
    const size_t count = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size();
    require(count == 1 || (count <= 3 && result == kY));
    if (count > 1) add_bias(operation(graph, 1));
    if (count > 2) add_relu(operation(graph, 2));
    for (const Tensor& tensor : tensors) require(!tensor.is_virtual && tensor.type == tensors[kX].type);
  }

  static const Descriptor& operation(const Descriptor& graph, size_t index) {
    require(graph.parts.contains(CUDNN_ATTR_OPERATIONGRAPH_OPS));
    return *graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)[index];
  }

  static const Pass& pass_of(const Descriptor& op) {
    require(kPasses.contains(op.kind));
    return kPasses.at(op.kind);
  }

  // Makes the output of a pointwise operation the new y, and gives its settings.
  const Descriptor& follow(const Descriptor& op, cudnnPointwiseMode_t mode) {
    require(op.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    const Descriptor& pointwise = op.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    require(pointwise.values<int>(CUDNN_ATTR_POINTWISE_MODE, 1, CUDNN_TYPE_POINTWISE_MODE)[0] == mode);
    require(pointwise.values<int>(CUDNN_ATTR_POINTWISE_MATH_PREC, 1, CUDNN_TYPE_DATA_TYPE)[0] == CUDNN_DATA_FLOAT);
    const Tensor in(op.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)), out(op.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
    require(in.id == tensors[kY].id && in.is_virtual && in.type == Type::kFloat && out.axes == tensors[kY].axes);
    tensors[kY] = out;
    return pointwise;
  }

  void add_bias(const Descriptor& op) {
    follow(op, CUDNN_POINTWISE_ADD);
    bias.emplace(op.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    std::vector<long> one_for_each_filter(tensors[kY].axes.size(), 1);
    one_for_each_filter[1] = tensors[kY].axes[1];
    require(bias->axes == one_for_each_filter && bias->strides[1] == 1);
    require(bias->type == tensors[kX].type && !bias->is_virtual);
  }

  void add_relu(const Descriptor& op) {
    const Descriptor& relu = follow(op, CUDNN_POINTWISE_RELU_FWD);
    write.relu = true;
    write.keeps_nan =
        relu.attributes.contains(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) &&
        relu.values<int>(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, 1, CUDNN_TYPE_NAN_PROPOGATION)[0] == CUDNN_PROPAGATE_NAN;
  }

  Convolution(const Descriptor& op, const Pass& pass)
      : result(pass.result),
        write{op.values<float>(pass.alpha, 1, CUDNN_TYPE_FLOAT)[0],
              op.values<float>(pass.beta, 1, CUDNN_TYPE_FLOAT)[0]} {
    for (const int name : pass.tensors) tensors.emplace_back(op.part(name));
    const Descriptor& window = op.part(pass.window);
    require(window.values<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, 1, CUDNN_TYPE_CONVOLUTION_MODE)[0] ==
            CUDNN_CROSS_CORRELATION);
    require(window.values<int>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 1, CUDNN_TYPE_DATA_TYPE)[0] == CUDNN_DATA_FLOAT);
    const size_t rank = window.values(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1)[0];
    before = window.values(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, rank);
    strides = window.values(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, rank);
    dilations = window.values(CUDNN_ATTR_CONVOLUTION_DILATIONS, rank);
    check_shapes(window.values(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, rank));
  }

  void check_shapes(const std::vector<long>& after) const {
    const auto &x = tensors[kX].axes, &w = tensors[kW].axes, &y = tensors[kY].axes;
    for (const Tensor& tensor : tensors) require(tensor.axes.size() == 2 + before.size());
    require(x[0] == y[0] && w[0] == y[1] && x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0);
    for (size_t a = 0; a < before.size(); a++) {
      const long room = x[2 + a] + before[a] + after[a] - (w[2 + a] - 1) * dilations[a] - 1;
      require(before[a] >= 0 && after[a] >= 0 && room >= 0 && y[2 + a] == room / strides[a] + 1);
    }
  }

  // Visits each product, as its positions by role.
  template <typename Visit>
  void each_product(Visit visit) const {
    const Tensor &x = tensors[kX], &w = tensors[kW], &y = tensors[kY];
    const long channels = w.axes[1], filters_in_group = w.axes[0] / (x.axes[1] / channels);
    long taps = 1;
    for (size_t a = 0; a < before.size(); a++) taps *= w.axes[2 + a];
    y.each([&](const Index& at) {
      for (long tap = 0; tap < taps; tap++) {
        Index in{at[0], at[1] / filters_in_group * channels}, weight{at[1]};
        bool inside = true;
        for (long a = before.size() - 1, rest = tap; a >= 0; rest /= w.axes[2 + a--]) {
          weight[2 + a] = rest % w.axes[2 + a];
          in[2 + a] = at[2 + a] * strides[a] - before[a] + weight[2 + a] * dilations[a];
          inside = inside && in[2 + a] >= 0 && in[2 + a] < x.axes[2 + a];
        }
        const long from = x.index(in), by = w.index(weight), to = y.index(at);
        for (long c = 0; inside && c < channels; c++) visit({from + c * x.strides[1], by + c * w.strides[1], to});
      }
    });
  }

  void run(bool tensor_cores) const {
    const Tensor& out = tensors[result];
    const int a = (result + 1) % 3, b = (result + 2) % 3;
    if (sampling()) return write(out, 0, 0, tensors[a].get(0) * tensors[b].get(0));
    const std::vector<double> left = tensors[a].read(tensor_cores), right = tensors[b].read(tensor_cores);
    std::vector<double> sums(out.extent());
    each_product([&](const std::array<long, 3>& at) { sums[at[result]] += left[at[a]] * right[at[b]]; });
    out.each([&](const Index& at) { write(out, out.index(at), at[1], sums[out.index(at)]); });
  }

  void bind(const Descriptor& pack) {
    for (Tensor& tensor : tensors) tensor.bind(pack);
    if (!bias) return;
    bias->bind(pack);
    write.bias = Array{bias->type, bias->address};
  }
};

cudnnStatus_t dnn_call(const char* function, const std::function<void()>& body) {
  return library_call(function, CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_EXECUTION_FAILED, body);
}

Descriptor& descriptor(void* handle, bool finished) {
  owner(handle, "cuDNN descriptor");
  Descriptor& d = *static_cast<Descriptor*>(handle);
  require(d.finished == finished);
  return d;
}

cudnnContext& context(cudnnHandle_t handle) {
  require(owner(handle, "cuDNN handle") == current);
  return *handle;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_VOID_PTR ? 8 : 4;
}

// Fills an empty descriptor with an engine for the graph of another.
void derive(void* handle, cudnnBackendDescriptorType_t kind, const Descriptor& from, long engine) {
  Descriptor& d = descriptor(handle, false);
  require(d.kind == kind);
  d = {kind, true, engine, {}, from.parts};
}

// Gives the number of values.
long get(const Descriptor& d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, long room,
         void* values) {
  const auto asks = [&](auto kind, auto attribute, auto of) {
    return d.kind == kind && name == attribute && type == of;
  };
  void** const handles = static_cast<void**>(values);
  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    const Descriptor& graph = d.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const bool attention = Attention::matches(graph);
    if (attention ? !setting("attention", 1) : Convolution(graph).bias && !setting("epilogues", 1)) return 0;
    const long engines = attention ? kCompilingEngine + 1 : std::min<long>(room, setting("engines", kEngines.size()));
    for (long e = 0; e < engines; e++) derive(handles[e], CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, d, e);
    return engines;
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE)) {
    const long notes = std::min<long>(room, kEngines[d.engine].size());
    std::copy_n(kEngines[d.engine].begin(), notes, static_cast<cudnnBackendNumericalNote_t*>(values));
    return notes;
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE)) {
    *static_cast<cudnnBackendBehaviorNote_t*>(values) = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    return d.engine == kCompilingEngine;
  }
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    derive(handles[0], CUDNN_BACKEND_ENGINE_DESCRIPTOR, d, d.engine);
  } else if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64)) {
    *static_cast<long*>(values) = d.engine;
  } else {
    require(asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64));
    *static_cast<long*>(values) = workspace_bytes(d.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine);
  }
  return 1;
}

}  // namespace

size_t cudnnGetVersion() { return setting("cudnn", CUDNN_VERSION); }

size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_BAD_PARAM ? "CUDNN_STATUS_BAD_PARAM" : "CUDNN_STATUS_EXECUTION_FAILED";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return dnn_call(__func__, [&] { *handle = adopt(new cudnnContext, "cuDNN handle"); });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return dnn_call(__func__, [&] { destroy(handle, "cuDNN handle"); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return dnn_call(__func__, [&] { context(handle).stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t* handle) {
  return dnn_call(__func__, [&] { *handle = adopt(new Descriptor{kind}, "cuDNN descriptor"); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return dnn_call(__func__, [&] { destroy(static_cast<Descriptor*>(handle), "cuDNN descriptor"); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  return dnn_call(__func__, [&] {
    Descriptor& d = descriptor(handle, false);
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      require(count > 0 && !d.parts.contains(name));
      for (void* part : std::span(static_cast<void* const*>(values), count)) {
        d.parts[name].push_back(std::make_shared<Descriptor>(descriptor(part, true)));
      }
    } else {
      d.attributes[name] = {type, std::string(static_cast<const char*>(values), count * size_of(type))};
    }
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return dnn_call(__func__, [&] {
    Descriptor& d = descriptor(handle, false);
    if (d.kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
      Attention::matches(d) ? void(Attention{d}) : void(Convolution{d});
      context(d.values<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 1, CUDNN_TYPE_HANDLE)[0]);
    }
    d.finished = true;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t* count, void* values) {
  return dnn_call(__func__, [&] { *count = get(descriptor(handle, true), name, type, room, values); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variant) {
  return dnn_call(__func__, [&] {
    const Descriptor& config = descriptor(plan, true).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    const Descriptor& pack = descriptor(variant, true);
    const Descriptor& graph = config.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const auto workspace = pack.values<CUdeviceptr>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1, CUDNN_TYPE_VOID_PTR)[0];
    std::function<void()> compute;
    if (Attention::matches(graph)) {
      Attention attention(graph);
      attention.bind(pack);
      compute = [attention] {
        count("attentions");
        attention.run();
      };
    } else {
      Convolution convolution(graph);
      convolution.bind(pack);
      compute = [convolution, tensor_cores = uses_tensor_cores(config.engine)] {
        count("convolutions");
        convolution.run(tensor_cores);
      };
    }
    const long bytes = workspace_bytes(config.engine);
    const auto run = [=] {
      use_workspace(workspace, bytes);
      compute();
    };
    submit(own_stream(context(handle).stream), {"cudnnBackendExecute", run, Work::kLibraryCall});
  });
}
