import webrtcvad

detector = webrtcvad.Vad(2)
print(detector.is_speech(bytes(320), 16000))
