"""Tables of GPU families. In each, the first row that matches is the answer."""

# The PCI-SIG's numbers, and Khronos's for vendors that have none (`VkVendorId`).
PCI_VENDORS = {
    0x1002: "AMD",
    0x1010: "Imagination",
    0x1022: "AMD",
    0x106B: "Apple",
    0x10DE: "NVIDIA",
    0x13B5: "Arm",
    0x1414: "Microsoft",
    0x144D: "Samsung",
    0x14E4: "Broadcom",
    0x17CB: "Qualcomm",
    0x19E5: "Huawei",
    0x1AC1: "Google",
    0x1AE0: "Google",
    0x1D0F: "Amazon",
    0x1DA3: "Habana",
    0x1E52: "Tenstorrent",
    0x1E60: "Hailo",
    0x5143: "Qualcomm",
    0x8086: "Intel",
    0x10002: "VeriSilicon",
}

# Adapters of management controllers and hypervisors, by PCI vendor or by vendor and product.
DISPLAY_ONLY = {
    "1013": "Cirrus Logic",
    "102b": "Matrox",
    "1234": "QEMU",
    "126f": "Silicon Motion",
    "1414": "Microsoft",
    "15ad": "VMware",
    "18ca": "XGI",
    "1a03": "ASPEED",
    "1ab8": "Parallels",
    "1af4": "Red Hat",
    "1b36": "Red Hat",
    "80ee": "VirtualBox",
    "1002:515e": "AMD",
    "19e5:1711": "Huawei",
    "1ae0:a002": "Google",
    "1d0f:1111": "Amazon",
}

VENDOR_WORDS = (
    (r"nvidia|geforce|quadro|tesla|tegra|nouveau", "NVIDIA"),
    (r"xclipse|samsung", "Samsung"),
    (r"\bamd\b|advanced micro|radeon|\bgfx\d|\bati\b|instinct", "AMD"),
    (r"\bintel\b", "Intel"),
    (r"mali|immortalis|^arm$", "Arm"),
    (r"adreno|qualcomm|freedreno|^fd\d{3}", "Qualcomm"),
    (r"powervr|imagination", "Imagination"),
    (r"\bapple\b", "Apple"),
    (r"\bv3d\b|videocore|broadcom", "Broadcom"),
    (r"vivante|verisilicon", "VeriSilicon"),
    (r"maleoon|huawei", "Huawei"),
)

SOFTWARE = r"llvmpipe|lavapipe|softpipe|swrast|swiftshader|software rasterizer|basic render driver"

# Mesa's Panfrost documentation, and Arm's product pages for the fifth generation.
MALI_ARCHITECTURES = (
    (r"4\d\d", "Utgard"),
    (r"T\d{3}", "Midgard"),
    (r"G(31|51|52|71|72|76)", "Bifrost"),
    (r"G(57|68|77|78|310|510|610|710|615|715)", "Valhall"),
    (r"G(620|625|720|725|925|1)", "5th Gen"),
)
# Drivers that predate a product's launch give its code name (kbase's `mali_kbase_gpu_id.h`).
MALI_CODE_NAMES = {"LODX": "G610", "TODX": "G710", "TGRX": "G510", "TVAX": "G310", "TTUX": "G715"}

# NVIDIA's list of compute capabilities, for outputs that give only a name: (name, target).
# `nvidia-smi` cuts long names short, so a row asks for no more of one than tells it apart.
NVIDIA_TARGETS = (
    (r"\bGB10\b", "sm_121"),
    (r"\bG?B300\b", "sm_103"),
    (r"\bG?B[12]00\b", "sm_100"),
    (r"RTX 50[5-9]|RTX PRO \d", "sm_120"),
    (r"\bThor\b", "sm_110"),
    (r"\bG?H(100|200|800|20)\b", "sm_90"),
    (r"RTX 40[5-9]|\bAda\b|\bL(2|4|20|40S?)\b", "sm_89"),
    (r"\bOrin\b", "sm_87"),
    (r"RTX (30[5-9]|205|A\d)|\bA(2|10G?|16|40)\b|MX570", "sm_86"),
    (r"\bA(100|800|30)\b", "sm_80"),
    (r"RTX 20[6-8]|GTX 16|Quadro RTX|TITAN RTX|\bT(4G?|[4-6][05]0|1[02]00|2000)\b", "sm_75"),
    (r"\bXavier\b", "sm_72"),
    (r"\bG?V100|TITAN V\b", "sm_70"),
    (r"Tegra X2", "sm_62"),
    (r"\bG?P100\b", "sm_60"),
    (r"GTX? 10[1-8]|TITAN Xp|\(Pascal\)|(Quadro|Tesla) P\d", "sm_61"),
    (r"Tegra X1", "sm_53"),
    (r"GTX 9[5-8]0\b(?!M)|GTX TITAN X|Tesla M(4|40|6|60)\b", "sm_52"),
    (r"GTX 750\b|GTX 9[56]0M", "sm_50"),
    (r"Tesla K80", "sm_37"),
    (r"Tesla K[24]0", "sm_35"),
)
# (the lowest compute capability, architecture)
NVIDIA_ARCHITECTURES = (
    (130, None),
    (100, "Blackwell"),
    (90, "Hopper"),
    (89, "Ada Lovelace"),
    (80, "Ampere"),
    (75, "Turing"),
    (70, "Volta"),
    (60, "Pascal"),
    (50, "Maxwell"),
    (30, "Kepler"),
    (20, "Fermi"),
)
# The GPU's `compatible` string in a Jetson's device tree: (name, target).
TEGRA_GPUS = {
    "gk20a": ("Tegra K1", "sm_32"),
    "gm20b": ("Tegra X1", "sm_53"),
    "gp10b": ("Tegra X2", "sm_62"),
    "gv11b": ("Xavier", "sm_72"),
    "ga10b": ("Orin", "sm_87"),
}

# LLVM's AMDGPUUsage, table "AMDGPU Processors": (chip or product, target).
AMD_TARGETS = (
    (r"navi ?48|RX 9070", "gfx1201"),
    (r"navi ?44|RX 9060", "gfx1200"),
    (r"navi ?31|RX 7900", "gfx1100"),
    (r"navi ?32|RX 7[78]00 XT", "gfx1101"),
    (r"navi ?33|RX 7600", "gfx1102"),
    (r"navi ?21|RX 6[89][05]0(?![MS])", "gfx1030"),
    (r"navi ?22|RX 67[05]0(?!S)", "gfx1031"),
    (r"navi ?23|RX 66[05]0", "gfx1032"),
    (r"navi ?24|RX 6[45]00", "gfx1034"),
    (r"navi ?10|RX 5[67]00", "gfx1010"),
    (r"navi ?14|RX 5500", "gfx1012"),
    (r"MI35[05]", "gfx950"),
    (r"MI3[02][058]", "gfx942"),
    (r"aldebaran|MI2[15]0", "gfx90a"),
    (r"arcturus|MI100", "gfx908"),
    (r"vega ?20|MI[56]0\b|Radeon VII", "gfx906"),
    (r"vega10|RX Vega (56|64)|MI25\b", "gfx900"),
    (r"polaris ?1[012]|RX [45][6-8]0\b", "gfx803"),
)
AMD_ARCHITECTURES = (
    (r"gfx120.", "RDNA 4"),
    (r"gfx115.", "RDNA 3.5"),
    (r"gfx110.", "RDNA 3"),
    (r"gfx103.", "RDNA 2"),
    (r"gfx101.", "RDNA"),
    (r"gfx950", "CDNA 4"),
    (r"gfx94.", "CDNA 3"),
    (r"gfx90a", "CDNA 2"),
    (r"gfx908", "CDNA"),
    (r"gfx90.", "GCN 5"),
)
AMD_APUS = r"gfx(902|909|90c|1033|103[5-7]|1103|115.)"

# The kernel's `include/drm/intel/pciids.h`: (product number, architecture).
INTEL_ARCHITECTURES = (
    (r"(19|59|3e|9b|87|31|5a)..", "Gen9"),
    (r"(8a|45|4e)..", "Gen11"),
    (r"(9a|4c|46|a7|49)..", "Xe-LP"),
    (r"56..", "Xe-HPG"),
    (r"0b[d6].", "Xe-HPC"),
    (r"7d..|b640", "Xe-LPG"),
    (r"(64|e2)..", "Xe2"),
    (r"b0..", "Xe3"),
)
