// Attention in the stand-in for libcudnn. It carries out the graph's operations one by one, so a graph that describes
// something else than attention gives wrong results. Whether the real library takes the graph is tested on that
// library.
#pragma once

#include "cudnn_descriptor.h"

namespace standin {

class Attention {
 public:
  static bool matches(const Descriptor& graph) {
    return graph.parts.contains(CUDNN_ATTR_OPERATIONGRAPH_OPS) &&
           std::ranges::any_of(graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS),
                               [](const auto& op) { return op->kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR; });
  }

  explicit Attention(const Descriptor& graph) {
    for (const auto& op : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) add(*op);
  }

  // Constants are read at once, from the host's memory.
  void bind(const Descriptor& pack) {
    for (auto& [id, tensor] : tensors_) {
      if (!tensor.is_virtual) tensor.bind(pack);
    }
    for (auto& [id, value] : constants_) value = {*reinterpret_cast<const float*>(tensors_.at(id).address)};
  }

  void run() const {
    if (sampling()) return run_first_term();
    Values values = constants_;
    const Writer write;
    for (const Operation& op : operations_) {
      for (const long id : op.in) {
        if (!values.contains(id)) values[id] = tensors_.at(id).read(false);
      }
      const Tensor& out = tensors_.at(op.out);
      const std::vector<double>& y = values[op.out] = compute(op, values);
      if (!out.is_virtual) out.each([&](const Index& at) { write(out, out.index(at), 0, y[out.index(at)]); });
    }
  }

 private:
  using Values = std::map<long, std::vector<double>>;  // by a tensor's identity

  struct Operation {
    cudnnBackendDescriptorType_t kind;
    std::vector<long> in{};
    long out = 0, axis = 0;
    int mode = 0;
  };

  // Passes the sum of the operands' first elements on to the results' first.
  void run_first_term() const {
    double sum = 0;
    for (const Operation& op : operations_) {
      for (const long id : op.in) {
        if (!tensors_.at(id).is_virtual && !constants_.contains(id)) sum += tensors_.at(id).get(0);
      }
      if (const Tensor& out = tensors_.at(op.out); !out.is_virtual) out.set(0, sum);
    }
  }

  long note(const Descriptor& d) {
    const Tensor tensor(d);
    tensors_.emplace(tensor.id, tensor);
    if (d.attributes.contains(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) constants_[tensor.id];
    return tensor.id;
  }

  void add(const Descriptor& d) {
    Operation op{d.kind};
    const auto connect = [&](std::initializer_list<int> in, int out) {
      for (const int name : in) {
        if (d.parts.contains(name)) op.in.push_back(note(d.part(name)));
      }
      op.out = note(d.part(out));
    };
    if (d.kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      connect({CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC},
              CUDNN_ATTR_OPERATION_MATMUL_CDESC);
      const Tensor &a = tensors_.at(op.in.at(0)), &b = tensors_.at(op.in.at(1));
      require(a.axes[3] == b.axes[2] && b.type != Type::kFloat);
    } else if (d.kind == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR) {
      connect({CUDNN_ATTR_OPERATION_RESHAPE_XDESC}, CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    } else if (d.kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      connect({CUDNN_ATTR_OPERATION_REDUCTION_XDESC}, CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
      op.mode = d.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
                    .values<int>(CUDNN_ATTR_REDUCTION_OPERATOR, 1, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE)[0];
      require(op.mode == CUDNN_REDUCE_TENSOR_ADD || op.mode == CUDNN_REDUCE_TENSOR_MAX);
    } else {
      connect({CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
               CUDNN_ATTR_OPERATION_POINTWISE_TDESC},
              CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
      const Descriptor& function = d.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
      op.mode = function.values<int>(CUDNN_ATTR_POINTWISE_MODE, 1, CUDNN_TYPE_POINTWISE_MODE)[0];
      if (op.mode == CUDNN_POINTWISE_GEN_INDEX) op.axis = function.values(CUDNN_ATTR_POINTWISE_AXIS, 1)[0];
    }
    operations_.push_back(op);
  }

  // Finds the element of a tensor that stands for one of a larger one. Neighbours on the larger share it.
  static long shared(const Tensor& tensor, const Tensor& larger, Index at, int axes = 4) {
    for (int a = 0; a < axes; a++) at[a] /= larger.axes[a] / tensor.axes[a];
    return tensor.index(at);
  }

  std::vector<double> compute(const Operation& op, const Values& values) const {
    const Tensor &out = tensors_.at(op.out), &first = tensors_.at(op.in[0]), &last = tensors_.at(op.in.back());
    const std::vector<double>&x = values.at(first.id), &z = values.at(last.id);
    if (op.kind == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR) return x;
    std::vector<double> y(out.extent());
    if (op.kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      out.each([&](const Index& at) {
        const long row = first.index({at[0], at[1], at[2], 0}), column = shared(last, out, {at[0], at[1], 0, at[3]}, 2);
        double& sum = y[out.index(at)];
        for (long k = 0; k < first.axes[3]; k++) sum += x[row + k * first.strides[3]] * z[column + k * last.strides[2]];
      });
    } else if (op.kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      if (op.mode == CUDNN_REDUCE_TENSOR_MAX) std::ranges::fill(y, -INFINITY);
      first.each([&](const Index& at) {
        double &total = y[shared(out, first, at)], term = x[first.index(at)];
        total = op.mode == CUDNN_REDUCE_TENSOR_MAX ? std::fmax(total, term) : total + term;
      });
    } else {
      const Tensor& second = tensors_.at(op.in[op.in.size() / 2]);
      const std::vector<double>& b = values.at(second.id);
      out.each([&](const Index& at) {
        y[out.index(at)] = pointwise(op.mode, x[shared(first, out, at)], b[shared(second, out, at)],
                                     z[shared(last, out, at)], at[op.axis]);
      });
    }
    return y;
  }

  static double pointwise(int mode, double x, double b, double t, long index) {
    switch (mode) {
      case CUDNN_POINTWISE_ADD: return x + b;
      case CUDNN_POINTWISE_SUB: return x - b;
      case CUDNN_POINTWISE_MUL: return x * b;
      case CUDNN_POINTWISE_DIV: return x / b;
      case CUDNN_POINTWISE_EXP: return std::exp(x);
      case CUDNN_POINTWISE_LOG: return std::log(x);
      case CUDNN_POINTWISE_CMP_GE: return x >= b;
      case CUDNN_POINTWISE_GEN_INDEX: return index;
      case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    }
    require(mode == CUDNN_POINTWISE_IDENTITY);
    return x;
  }

  std::vector<Operation> operations_;
  std::map<long, Tensor> tensors_;
  Values constants_;
};

}  // namespace standin
