"""The plain way to use an image-text model, as a rival for recordings.py: a best path through its scores."""

import av
import numpy as np

from pystruct_align import best_path
from pystruct_align.metrics import span_scores
from pystruct_align.streams import to_spans


def best_path_jaccard(name, cues_of_videos, scratch):
    """The mean Jaccard in percent, with the background cost that the truth shows to be best."""
    tables = []
    for video, cues in cues_of_videos.items():
        file = scratch / f"{video.stem}.similarities.npy"
        if not file.exists():
            np.save(file, similarities(name, video, [cue.text for cue in cues]))
        tables.append(np.load(file))
    truths = [np.array([(cue.start, cue.end) for cue in cues]) for cues in cues_of_videos.values()]

    def jaccard(background):
        paths = [best_path(-table, np.full(len(table), -background)) for table in tables]
        scores = [span_scores(t, to_spans(y, len(t)), "jaccard") for t, y in zip(truths, paths, strict=True)]
        return 100 * np.concatenate(scores).mean()

    return max(map(jaccard, np.quantile(np.vstack(tables), np.linspace(0, 1, 101))))


def similarities(name, video, lines):
    """(n_seconds, n_lines) logits of the picture in the middle of each second."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    with av.open(video) as container:
        rate = round(float(container.streams.video[0].average_rate))
        images = [
            frame.to_image() for n, frame in enumerate(container.decode(video=0)) if n % rate == rate // 2
        ]
    inputs = processor(text=lines, images=images, padding="max_length", truncation=True, return_tensors="pt")
    with torch.inference_mode():
        return model(**inputs).logits_per_image.numpy().astype(float)
