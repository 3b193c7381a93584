"""The public tables of the accuracy benchmark, as text cells with leaking columns left out."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    file: str
    label: str
    loss: str = "logistic"
    positive: str = "1"
    leaks: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    reading: dict = field(default_factory=dict)

    def cells(self, folder: Path) -> pd.DataFrame:
        """Return the labelled rows in file order; two-class labels become 0 and 1."""
        frame = pd.read_csv(folder / self.file, dtype=str, keep_default_na=False, **self.reading)
        frame = frame.rename(columns=str).drop(columns=list(self.leaks))
        frame = frame[frame[self.label] != "NA"].reset_index(drop=True)
        if self.loss == "logistic":
            frame[self.label] = (frame[self.label] == self.positive).astype(int).astype(str)
        return frame


NO_HEADER = {"header": None}
TWO_CLASS = {
    "adult": Table("adult/adult-train.csv", "14", positive=" >50K", reading=NO_HEADER),
    "airline": Table("airline_delay/flight_delays_train.csv", "target"),
    "amazon": Table("amazon_access/train.csv", "ACTION"),
    "avazu": Table("avazu/avazu_1w.txt", "click"),
    "bank": Table(
        "bank_marketing/bank-full.csv", "y", positive="yes", leaks=("duration",),
        reading={"sep": ";"},
    ),
    "bank-additional": Table(
        "bank_marketing/bank-additional-full.csv", "y", positive="yes", leaks=("duration",),
        reading={"sep": ";"},
    ),
    "credit": Table("credit_default/UCI_Credit_Card.csv", "Y"),
    "criteo": Table("criteo/train.arff", "0", reading={**NO_HEADER, "skiprows": 25}),
    "criteo-raw": Table("criteo/train_sample_4K.csv", "Label"),
    "elec": Table("elec2/elec.csv", "class"),
    "fraud": Table("insurance_fraud/fraud_oracle.csv", "FraudFound_P"),
    "talkingdata": Table(
        "talkingdata/train_sample.csv", "is_attributed", leaks=("attributed_time",)
    ),
    "telco": Table("telco_churn/Telco-Customer-Churn.csv", "Churn", positive="Yes"),
    "weather": Table("weather_noaa/weather.csv", "target"),
}  # fmt: skip
OTHER = {
    "bike": Table("bike_sharing/hour.csv", "cnt", "squared", leaks=("casual", "registered")),
    "pollution": Table("weather_other/pollution.csv", "pm2.5", "squared"),
    "diabetes": Table("diabetes_readmission/diabetic_data.csv", "readmitted", "softmax"),
    "sms": Table(
        "sms_spam/sms.tsv", "0", positive="spam", text=("1",),
        reading={**NO_HEADER, "sep": "\t", "quoting": csv.QUOTE_NONE},
    ),
}  # fmt: skip
# Tables whose labels depend on their columns in ways that no sum of single effects can follow.
INTERACTING = {
    "abalone": Table("abalone/abalone.csv", "8", "squared", reading=NO_HEADER),
    "bike": OTHER["bike"],
    "california": Table("california_housing/housing.csv", "median_house_value", "squared"),
    "king county": Table("king_county/kc_house_data.csv", "price", "squared"),
    "medical": Table("medical_costs/insurance.csv", "charges", "squared"),
    "protein": Table("protein/CASP.csv", "RMSD", "squared"),
    "wine": Table("wine_quality/winequality-white.csv", "11", "squared", reading=NO_HEADER),
    "phoneme": Table("phoneme/phoneme.csv", "5", reading=NO_HEADER),
    "covertype": Table("covertype/train.csv", "Cover_Type", "softmax"),
    "letter": Table("letter/letter.csv", "lettr", "softmax"),
    "diabetes": OTHER["diabetes"],
}
SET_ASIDE = ("airline", "bank-additional", "criteo-raw", "fraud", "telco")
SET_ASIDE += ("king county", "wine", "covertype")


def as_numbers(column: pd.Series) -> pd.Series | None:
    """Return the column as floats, or None unless each cell is a number or missing."""
    cells = column.str.strip()
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    return numbers if (numbers.notna() | cells.isin(["", "?", "NA"])).all() else None


def past(rows: int) -> int:
    """Return how many rows come before the last fifth."""
    return rows - rows // 5


def shuffled(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in one fixed random order, so that the last fifth is a random fifth."""
    return frame.iloc[np.random.default_rng(0).permutation(len(frame))].reset_index(drop=True)


def labels(table: Table, frame: pd.DataFrame) -> np.ndarray:
    """Return the labels as numbers; classes are numbered in sorted order."""
    if table.loss == "softmax":
        return pd.factorize(frame[table.label], sort=True)[0]
    return frame[table.label].astype(float).to_numpy()


def mean_loss(table: Table, y: np.ndarray, predicted: np.ndarray) -> float:
    """Return the log loss of probabilities, or the mean squared error."""
    if table.loss == "squared":
        return float(np.mean((predicted - y) ** 2))
    if table.loss == "softmax":
        chance = predicted[np.arange(len(y)), y]
    else:
        chance = np.where(y == 1, predicted, 1 - predicted)
    return float(-np.mean(np.log(np.maximum(chance, 1e-15))))
