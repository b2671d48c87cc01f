// A stand-in for libcublasLt: matrices in column order, multiplied just as their descriptors say.
#include <cublasLt.h>

#include <cstring>

#include "library.h"

using namespace standin;

struct cublasLtContext {};

namespace {

constexpr size_t kWorkspaceBytes = 1024;

struct Operation {
  bool tf32;
  int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  CUdeviceptr bias = 0;
};

const std::map<cudaDataType, Type> kTypes = {
    {CUDA_R_32F, Type::kFloat}, {CUDA_R_16F, Type::kHalf}, {CUDA_R_16BF, Type::kBfloat}};

struct Layout {
  Type type;
  long rows, columns, column_stride;
  int32_t batch = 1;
  int64_t batch_stride = 0;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK, alignments[4] = {256, 256, 256, 256};
};

// What the heuristic leaves in an algorithm.
struct Algorithm {
  uint64_t workspace;
  uint32_t alignments[4];
};

// A layout after its transposition.
struct Matrix : Array {
  long rows, columns, row_stride, column_stride, batch, batch_stride;

  Matrix(const Layout& l, bool transposed)
      : Array{l.type},
        rows(transposed ? l.columns : l.rows),
        columns(transposed ? l.rows : l.columns),
        row_stride(transposed ? l.column_stride : 1),
        column_stride(transposed ? 1 : l.column_stride),
        batch(l.batch),
        batch_stride(l.batch_stride) {}

  long index(long n, long row, long column) const {
    return n * batch_stride + row * row_stride + column * column_stride;
  }

  // Reads each value of one matrix once, since the checks of an access are slow. The result is in row order.
  std::vector<double> read(long n, bool tensor_cores) const {
    std::vector<double> values(rows * columns);
    for (long i = 0; i < rows * columns; i++) values[i] = get(index(n, i / columns, i % columns), tensor_cores);
    return values;
  }

  // Each matrix of the batch must be as aligned as the preference promised.
  void bind(const void* pointer, uint32_t alignment) {
    address = reinterpret_cast<CUdeviceptr>(pointer);
    require((address | batch_stride * element_bytes()) % alignment == 0);
  }
};

cublasStatus_t blas_call(const char* function, const std::function<void()>& body) {
  return library_call(function, CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_EXECUTION_FAILED, body);
}

template <typename T, typename Handle>
void create(Handle* handle, const T& object) {
  *handle = reinterpret_cast<Handle>(adopt(new T(object), typeid(T).name()));
}

template <typename T>
T& as(void* handle) {
  owner(handle, typeid(T).name());
  return *static_cast<T*>(handle);
}

template <typename T>
cublasStatus_t destroy_as(const char* function, void* handle) {
  return blas_call(function, [&] { destroy(&as<T>(handle), typeid(T).name()); });
}

template <typename T>
void assign(T& field, const void* value, size_t bytes) {
  require(bytes == sizeof field);
  std::memcpy(&field, value, bytes);
}

struct Product {
  bool tf32;
  Matrix a, b, out;
  Writer write;

  Product(const Operation& op, void* a_layout, void* b_layout, void* c_layout, void* d_layout)
      : tf32(op.tf32),
        a(as<Layout>(a_layout), op.transpose_a == CUBLAS_OP_T),
        b(as<Layout>(b_layout), op.transpose_b == CUBLAS_OP_T),
        out(as<Layout>(d_layout), false) {
    require(c_layout == d_layout && a.rows == out.rows && b.columns == out.columns && a.columns == b.rows);
    require(a.batch == out.batch && b.batch == out.batch);
    require(a.type == b.type && (out.type == a.type || out.type == Type::kFloat) && (!tf32 || a.type == Type::kFloat));
    require(op.epilogue == CUBLASLT_EPILOGUE_DEFAULT || (op.epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS) == 0);
    write.relu = op.epilogue & CUBLASLT_EPILOGUE_RELU;
    if (op.epilogue & CUBLASLT_EPILOGUE_BIAS) {
      require(op.bias != 0);  // The heuristic too reads the pointer, for its alignment.
      write.bias = Array{out.type, op.bias};
    }
  }

  void run() const {
    if (sampling()) return write(out, 0, 0, a.get(0) * b.get(0));
    for (long n = 0; n < out.batch; n++) {
      const std::vector<double> left = a.read(n, tf32), right = b.read(n, tf32);
      for (long i = 0; i < out.rows; i++) {
        for (long j = 0; j < out.columns; j++) {
          double sum = 0;
          for (long k = 0; k < a.columns; k++) {
            sum += left[i * a.columns + k] * right[k * b.columns + j];
          }
          write(out, out.index(n, i, j), i, sum);
        }
      }
    }
  }
};

}  // namespace

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_EXECUTION_FAILED";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return blas_call(__func__, [&] { create(handle, cublasLtContext{}); });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy_as<cublasLtContext>(__func__, handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* desc, cublasComputeType_t compute, cudaDataType_t scale) {
  return blas_call(__func__, [&] {
    require(scale == CUDA_R_32F && (compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32));
    create(desc, Operation{compute == CUBLAS_COMPUTE_32F_FAST_TF32});
  });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t desc, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return blas_call(__func__, [&] {
    Operation& op = as<Operation>(desc);
    if (name == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(op.epilogue, value, bytes);
    if (name == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return assign(op.bias, value, bytes);
    require(name == CUBLASLT_MATMUL_DESC_TRANSA || name == CUBLASLT_MATMUL_DESC_TRANSB);
    assign(name == CUBLASLT_MATMUL_DESC_TRANSA ? op.transpose_a : op.transpose_b, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t desc) { return destroy_as<Operation>(__func__, desc); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t stride) {
  return blas_call(__func__, [&] {
    require(kTypes.contains(type) && stride >= static_cast<long>(rows));
    create(layout, Layout{kTypes.at(type), static_cast<long>(rows), static_cast<long>(columns), stride});
  });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return blas_call(__func__, [&] {
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(as<Layout>(layout).batch, value, bytes);
    require(name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    assign(as<Layout>(layout).batch_stride, value, bytes);
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy_as<Layout>(__func__, layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return blas_call(__func__, [&] { create(preference, Preference{}); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t bytes) {
  return blas_call(__func__, [&] {
    Preference& preference = as<Preference>(handle);
    if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(preference.workspace, value, bytes);
    if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return assign(preference.reductions, value, bytes);
    require(name >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES && name <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
    assign(preference.alignments[name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], value, bytes);
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy_as<Preference>(__func__, preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preferred, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  return blas_call(__func__, [&] {
    as<cublasLtContext>(handle);
    const Product product(as<Operation>(desc), a, b, c, d);
    const Preference& preference = as<Preference>(preferred);
    require(wanted > 0);
    Algorithm algorithm{std::min(preference.workspace, kWorkspaceBytes), {}};
    std::copy_n(preference.alignments, 4, algorithm.alignments);
    results[0] = {{}, algorithm.workspace, CUBLAS_STATUS_SUCCESS, 1, {}};
    std::memcpy(&results[0].algo, &algorithm, sizeof algorithm);
    *found = !product.write.fused() || setting("epilogues", 1);
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  return blas_call(__func__, [&] {
    as<cublasLtContext>(handle);
    Product product(as<Operation>(desc), a_layout, b_layout, c_layout, d_layout);
    Algorithm algorithm;
    std::memcpy(&algorithm, algo, sizeof algorithm);
    const auto scratch = reinterpret_cast<CUdeviceptr>(workspace);
    require(c == d && workspace_bytes >= algorithm.workspace && scratch % 256 == 0);
    product.a.bind(a, algorithm.alignments[0]);
    product.b.bind(b, algorithm.alignments[1]);
    product.out.bind(d, std::max(algorithm.alignments[2], algorithm.alignments[3]));
    product.write.alpha = *static_cast<const float*>(alpha);
    product.write.beta = *static_cast<const float*>(beta);
    const auto run = [=] {
      count("matmuls");
      use_workspace(scratch, workspace_bytes);
      product.run();
    };
    submit(own_stream(stream), {"cublasLtMatmul", run, Work::kLibraryCall});
  });
}
