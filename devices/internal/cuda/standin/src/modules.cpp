// The driver's functions for modules and launches. The PTX gives each kernel's name and limits; what runs is the
// same source, built into this library.
#include <dlfcn.h>

#include <cstdio>
#include <sstream>

#include "call.h"
#include "grid.h"
#include "report.h"

using namespace standin;

struct CUfunc_st {
  std::string name;
  CUmodule module;
  Kernel kernel;
  unsigned param_bytes, most_threads, shared_bytes;
};

struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned kMostSharedBytes = 48 << 10, kMostBlocksX = 0x7fffffff, kMostBlocksYZ = 0xffff;

Kernel find_kernel(const std::string& name) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* kernel = dlsym(self, ("standin_kernel_" + name).c_str());
  if (!kernel) throw Failure{CUDA_ERROR_INVALID_PTX, name + " is in the PTX but not in the source"};
  return reinterpret_cast<Kernel>(kernel);
}

// The CUDA version that brought a version of PTX, from 7.0 (CUDA 11.0) on.
int cuda_version(int major, int minor) { return 1000 * (major + 4) + 10 * minor; }

std::unique_ptr<CUmod_st> parse(const std::string& ptx) {
  auto module = std::make_unique<CUmod_st>();
  CUfunc_st outside{}, *function = &outside;
  std::istringstream lines(ptx);
  for (std::string text; std::getline(lines, text);) {
    const char* line = text.c_str();
    char name[128];
    int major, minor;
    unsigned bytes;
    if (std::sscanf(line, ".version %d.%d", &major, &minor) == 2) {
      require(cuda_version(major, minor) <= setting("driver", CUDA_VERSION), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    } else if (std::sscanf(line, ".visible .entry %127[^(]", name) == 1) {
      function = &(module->functions[name] = {name, module.get(), find_kernel(name), 0, kMostThreads, 0});
    } else if (std::sscanf(line, " .param .align %*d .b8 %127[^[][%u]", name, &bytes) == 2) {
      if (name == function->name + "_param_0") function->param_bytes = bytes;
    } else if (std::sscanf(line, " .shared .align %*d .b8 %*[^[][%u]", &bytes) == 1) {
      function->shared_bytes += bytes;
    } else {
      std::sscanf(line, ".maxntid %u", &function->most_threads);
    }
    require(function->param_bytes <= kMostParamBytes && function->shared_bytes <= kMostSharedBytes,
            CUDA_ERROR_INVALID_PTX);
  }
  require(!module->functions.empty(), CUDA_ERROR_INVALID_PTX);
  return module;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* ptx) {
  return call(__func__, Needs::kNoCapture,
              [&] { *module = adopt(parse(static_cast<const char*>(ptx)).release(), "module"); });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::kCleanup, [&] {
    disown(module, "module");
    delete module;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Needs::kContext, [&] {
    require(owner(module, "module") == current && module->functions.contains(name), CUDA_ERROR_NOT_FOUND);
    *function = &module->functions[name];
  });
}

// Takes what the kernels use: blocks of one dimension, and one parameter.
CUresult cuLaunchKernel(CUfunction f, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned threads,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** params,
                        void** extra) {
  return call(__func__, Needs::kContext, [&] {
    require(f && owner(f->module, "module") == current, CUDA_ERROR_INVALID_HANDLE);
    require(grid_x - 1 < kMostBlocksX && grid_y - 1 < kMostBlocksYZ && grid_z - 1 < kMostBlocksYZ);
    require(threads - 1 < f->most_threads && block_y == 1 && block_z == 1);
    require(f->shared_bytes + shared_bytes <= kMostSharedBytes && params && !extra);
    const auto run = [=, kernel = f->kernel, param = std::string(static_cast<char*>(params[0]), f->param_bytes)] {
      if (const int injected = enter("kernel")) throw Failure{static_cast<CUresult>(injected)};
      run_grid(kernel, {grid_x, grid_y, grid_z}, threads, param.data(), param.size());
    };
    submit(own_stream(stream), {"kernel " + f->name, run});
  });
}
