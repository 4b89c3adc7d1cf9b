"""Makes the example files from scikit-image's sample photos."""

from pathlib import Path

import av
from PIL import Image
from skimage import data

HERE = Path(__file__).parent
SIZE, RATE, SHOT_SECONDS = (480, 270), 24, 3


def main() -> None:
    coffee, astronaut, rocket = (
        Image.fromarray(photo()) for photo in (data.coffee, data.astronaut, data.rocket)
    )
    astronaut.crop((30, 0, 430, 400)).save(HERE / "portrait.jpg", quality=88)
    coffee.resize((480, 320)).save(HERE / "coffee.jpg", quality=80)
    with av.open(HERE / "tour.mp4", "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "28"}, width=SIZE[0], height=SIZE[1])
        for photo in (coffee, astronaut, rocket):
            for number in range(SHOT_SECONDS * RATE):
                width = photo.width - 1.5 * number  # a slow zoom
                left = (photo.width - width) / 2
                view = photo.resize(SIZE, box=(left, 0, left + width, width * SIZE[1] / SIZE[0]))
                container.mux(stream.encode(av.VideoFrame.from_image(view)))
        container.mux(stream.encode())


if __name__ == "__main__":
    main()
