/* A stand-in for libcuda. With VENDOR_HEADERS it is compiled against NVIDIA's own declarations. */
#include "standin.h"
#ifdef VENDOR_HEADERS
#include <cuda.h>
#else
typedef int CUresult, CUdevice, CUdevice_attribute;
enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804,
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
};
#endif

static int visible[8], visible_count;

CUresult cuDriverGetVersion(int *version) {
    *version = atoi(getenv("STANDIN_CUDA"));
    return 0;
}

CUresult cuInit(unsigned flags) {
    int status = fault("STANDIN_CUDA_FAULT");
    if (status) return status;
    find_gpus();
    if (!getenv("STANDIN_KERNEL") || !gpu_count) return CUDA_ERROR_NO_DEVICE;
    if (against_kernel() < 0) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    if (against_kernel() > 0 && strstr(gpus[0].name, "GeForce"))
        return CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
    if (getenv("STANDIN_MIG") && !atoi(getenv("STANDIN_MIG"))) return CUDA_ERROR_NO_DEVICE;
    char *list = getenv("CUDA_VISIBLE_DEVICES");
    list = strdup(list ? list : "0,1,2,3,4,5,6,7");
    for (char *word = strtok(list, ","); word && visible_count < 8; word = strtok(NULL, ",")) {
        if (*word < '0' || *word > '9' || atoi(word) >= gpu_count) break;
        visible[visible_count++] = atoi(word);
    }
    return visible_count ? 0 : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = visible_count;
    return 0;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = visible[ordinal];
    return 0;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    snprintf(name, length, "%s", gpus[device].name);
    return 0;
}

CUresult cuDeviceGetPCIBusId(char *slot, int length, CUdevice device) {
    snprintf(slot, length, "0000:%02X:00.0", gpus[device].bus);
    return 0;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    *bytes = (size_t)24 << 30;
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    if (attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED) *value = !gpus[device].bus;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = gpus[device].major;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = gpus[device].minor;
    else return CUDA_ERROR_INVALID_VALUE;
    return 0;
}
