from pydub import AudioSegment

print(AudioSegment.silent(duration=200).rms)
