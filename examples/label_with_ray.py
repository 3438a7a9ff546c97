"""Label Parquet files of texts on a Ray cluster.

    python label_with_ray.py /shared/reviews-export /shared/texts /shared/labelled --actors 32

Every node must be able to read the classifier's folder and the texts, and to write the output.
"""

import argparse
from pathlib import Path

import pyarrow as pa
import ray

import uncttp

ADDED = {"confidence": pa.float64(), "review": pa.bool_(), "novelty": pa.float64()}


class Labelling:
    """Ray makes one in each actor, so a classifier and its models are loaded once for all of that actor's batches."""

    def __init__(self, classifier, column="text", **options):
        """`classifier` is a folder, which is loaded with the `options`, or a Classifier, which Ray pickles."""
        is_loaded = isinstance(classifier, uncttp.Classifier)
        self.classifier = classifier if is_loaded else uncttp.Classifier.load(classifier, **options)
        self.column = column

    def __call__(self, batch):
        """Every row comes back. One with no text has no label, and is marked for review."""
        found = self.classifier.assess(batch[self.column].to_pylist())
        labels = [row["label"] for row in found]
        kind = pa.array(self.classifier.labels).type  # stated, as a batch may have no label to infer it from
        if any(isinstance(label, list) for label in labels):
            kind = pa.list_(kind)
        batch = batch.append_column("predicted", pa.array(labels, kind))
        for name, kind in ADDED.items():
            batch = batch.append_column(name, pa.array([row[name] for row in found], kind))
        return batch


def labelled(texts, classifier, *, actors, cpus=1, **options):
    """Ray sets OMP_NUM_THREADS to an actor's `cpus`, and the embedding models and NumPy keep to that."""
    return texts.map_batches(
        Labelling,
        fn_constructor_args=[classifier],
        fn_constructor_kwargs=options,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=cpus,
        batch_format="pyarrow",
        batch_size=1000,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("classifier", type=Path, help="the folder of a fit or of an export")
    parser.add_argument("texts", help="a Parquet file, or a folder of them")
    parser.add_argument("out", help="a folder for the labelled files")
    parser.add_argument("--column", default="text")
    parser.add_argument("--actors", type=int, default=1, help="leave the cluster some CPUs for reading and writing")
    parser.add_argument("--cpus", type=int, default=1, help="for each actor")
    given = parser.parse_args()
    texts, folder = ray.data.read_parquet(given.texts), given.classifier.absolute()
    labelled(texts, folder, actors=given.actors, cpus=given.cpus, column=given.column).write_parquet(given.out)


if __name__ == "__main__":
    main()
