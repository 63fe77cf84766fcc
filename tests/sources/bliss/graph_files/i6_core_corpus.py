from config.graph_tools import result, sample
from i6_core.lib.corpus import Corpus

corpus = Corpus()
corpus.load(sample("speech/corpus.xml").get_path())
result([[each.fullname(), each.recording.name, each.start, each.end, each.orth] for each in corpus.segments()])
