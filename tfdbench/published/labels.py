"""The names of methods and data sets in tables, in the order of the TFD paper."""

DATASET_LABELS = {
    "physionet": "PhysioNet",
    "airquality": "Air quality",
    "synthetic": "Synthetic",
    "tsi-etth1": "ETTh1",
    "tsi-beijing": "Beijing",
}
SUITE_LABELS = {"tsi": "TSI-Bench"}
PUBLISHED_LABELS = {
    "mean": "Mean",
    "lerp": "Lerp",
    "brits": "BRITS",
    "gpvae": "GPVAE",
    "ssgan": "SSGAN",
    "timesnet": "TimesNet",
    "csdi": "CSDI",
    "csbi": "CSBI",
    "saits": "SAITS",
    "moderntcn": "ModernTCN",
    "lscd": "LSCD",
    "tfd-dft": "TFD (DFT)",
    "tfd-dct": "TFD (DCT)",
    "tfd-dwt": "TFD (DWT)",
}
# The labels of measured rows.
IMPUTER_LABELS = PUBLISHED_LABELS | {
    "csbi": "CSBI (reduced)",
    "csbi-warmup": "CSBI's warm-up (not a bridge)",
    "imputeformer": "ImputeFormer (not in the paper)",
    "helix": "HELIX (not in the paper)",
    "gaussian": "Gaussian (not in the paper)",
    "spectral": "Spectral (ours, not the paper's)",
    "spectral-boost": "Spectral, boosted (ours, not the paper's)",
    "tfd-fast": "tfd-fast (ours, not the paper's)",
}
